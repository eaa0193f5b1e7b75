use holdfast_core::{Error, syntax};

use super::acquire::{Answer, EPHEMERAL, ORFAIL, SHARED, WAIT};
use super::{HOLDS, LEASE, OWNER};
use crate::host::{Arg, Call, Command, Keys, Spec};

pub struct MAcquire;

impl Command for MAcquire {
    const SPEC: Spec = Spec {
        name: c"lock.macquire",
        summary:
            c"Takes several locks, all or none. Can wait for them without deadlock or starvation.",
        complexity: c"O(N) in the number of keys",
        arity: -5,
        flags: c"write deny-oom blocking",
        acl: "lock write slow blocking",
        keys: Keys::WritesCounted,
        args: &[
            Arg::integer(c"numkeys"),
            Arg::KEY.repeated(),
            OWNER,
            LEASE,
            WAIT,
            HOLDS,
            SHARED.optional(),
            EPHEMERAL,
            ORFAIL,
        ],
    };

    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        if call.declare_keys(|| 2..2 + syntax::macquire_key_count(call.words()).unwrap_or(0)) {
            return Ok(());
        }
        let (keys, request) = syntax::Acquire::parse_many(call.words())?;
        if let Some(refusal) = call.refuse_counted_keys(keys.len()) {
            call.reply().error_text(refusal);
            return Ok(());
        }
        let (keys, client) = (
            Vec::from_iter(keys.iter().map(|key| call.key(key))),
            call.client(),
        );
        let acquired = call.decide(|turn| turn.acquire_all(&keys, &request, client));
        Answer {
            or_fail: request.or_fail,
            array_of_grants: true,
        }
        .now_or_later(call, acquired);
        Ok(())
    }
}
