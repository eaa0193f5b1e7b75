use holdfast_core::{Error, syntax};

use super::answer::{Manner, answer};
use super::arguments::{CLAMP, EPHEMERAL, HOLDS, LEASE, ORFAIL, OWNER, SHARED, TOKEN, WAIT};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};

const PERMITS: Arg = Arg::block(
    c"permits",
    &[
        Arg::integer(c"limit").after(c"LIMIT"),
        Arg::integer(c"weight").after(c"WEIGHT").optional(),
    ],
);
const MODE: Arg = Arg::block(c"mode", &[SHARED, PERMITS.optional()]).optional();

pub struct Acquire;

impl Command for Acquire {
    const SPEC: Spec = Spec {
        name: c"lock.acquire",
        summary:
            c"Takes or re-enters a lock, and returns its fencing token. Can wait in a fair queue.",
        since: c"0.1.0",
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
            CLAMP,
            ORFAIL,
        ],
    };

    #[inline]
    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, mut request) = syntax::Acquire::parse(call.words())?;
        request.terms.wait = call.wait_left(request.terms.wait);
        let (key, client) = (call.first_key(key), call.client());
        let response = call.decide(|turn| turn.acquire(key, &request, client));
        answer::<Self>(call, Manner::of_acquire(&request, None), response);
        Ok(())
    }
}
