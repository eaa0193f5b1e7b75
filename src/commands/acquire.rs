use holdfast_core::{Acquired, Error, Outcome, syntax};

use super::{HOLDS, LEASE, OWNER, TOKEN};
use crate::host::{Arg, Call, Command, Keys, Reply, Spec};

pub(super) const WAIT: Arg = Arg::block(
    c"wait",
    &[
        Arg::integer(c"wait-ms").after(c"WAIT"),
        Arg::switch(c"detect", c"DETECT").optional(),
    ],
)
.optional();
pub(super) const SHARED: Arg = Arg::switch(c"shared", c"SHARED");
pub(super) const EPHEMERAL: Arg = Arg::integer(c"linger-ms").after(c"EPHEMERAL").optional();
pub(super) const ORFAIL: Arg = Arg::switch(c"orfail", c"ORFAIL").optional();
const MODE: Arg = Arg::block(
    c"mode",
    &[SHARED, Arg::integer(c"limit").after(c"LIMIT").optional()],
)
.optional();

pub struct Acquire;

impl Command for Acquire {
    const SPEC: Spec = Spec {
        name: c"lock.acquire",
        summary:
            c"Takes or re-enters a lock, and returns its fencing token. Can wait in a fair queue.",
        complexity: c"O(1) for an uncontended lock, otherwise O(log N) in its holders and waiters",
        arity: -4,
        flags: c"write deny-oom fast blocking",
        acl: "lock write fast blocking",
        keys: Keys::WritesFirst,
        args: &[
            Arg::KEY,
            OWNER,
            LEASE,
            WAIT,
            HOLDS,
            TOKEN,
            MODE,
            EPHEMERAL,
            ORFAIL,
        ],
    };

    #[inline(always)]
    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        let (key, request) = syntax::Acquire::parse(call.words())?;
        let (key, client) = (call.first_key(key), call.client());
        let acquired = call.decide(|turn| turn.acquire(key, &request, client));
        Answer {
            or_fail: request.or_fail,
            array_of_grants: false,
        }
        .now_or_later(call, acquired);
        Ok(())
    }
}

/// The form that an acquire's reply takes, which a parked client must remember.
#[derive(Clone, Copy)]
pub struct Answer {
    pub(super) or_fail: bool,
    pub(super) array_of_grants: bool,
}

impl Answer {
    #[inline(always)]
    pub(super) fn now_or_later(self, call: &mut Call<'_>, acquired: Result<Acquired, Error>) {
        match acquired {
            Ok(Acquired::Granted(grants)) => self.write(call.reply(), Ok(grants)),
            Ok(Acquired::Parked) => call.park(self),
            Err(error) => self.write(call.reply(), Err(error)),
        }
    }

    #[inline(always)]
    pub fn write(self, reply: Reply, outcome: Outcome) {
        let grants = match outcome {
            Ok(grants) => grants,
            Err(Error::Busy(_)) if !self.or_fail => return reply.nil(),
            Err(error) => return reply.error(&error),
        };
        if self.array_of_grants {
            reply.array(grants.len());
        }
        for granted in &grants {
            reply.array(4);
            reply.integer(granted.token.0);
            reply.integer(granted.holds.into());
            reply.integer(granted.ttl.0);
            reply.integer(granted.waited.0);
        }
    }
}
