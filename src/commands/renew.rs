use holdfast_core::{Error, syntax};

use super::answer::{Manner, answer};
use super::arguments::{CLAMP, LEASE, OWNER, TOKEN};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};

pub struct Renew;

impl Command for Renew {
    const SPEC: Spec = Spec {
        name: c"lock.renew",
        summary: c"Extends a holder's lease, and returns the milliseconds left.",
        since: c"0.1.0",
        complexity: c"O(log N) in the lock's holders",
        arity: -4,
        flags: c"write fast",
        acl: "lock write fast",
        keys: Keys::WritesFirst,
        args: &[Arg::KEY, OWNER, LEASE, TOKEN, CLAMP],
    };

    #[inline]
    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, request) = syntax::Renew::parse(call.words())?;
        let (key, client) = (call.first_key(key), call.client());
        let response = call.decide(|turn| turn.renew(key, &request, client));
        answer::<Self>(call, Manner::default(), response);
        Ok(())
    }
}
