use holdfast_core::{Error, syntax};

use super::answer::{Manner, answer};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};

pub struct Check;

impl Command for Check {
    const SPEC: Spec = Spec {
        name: c"lock.check",
        summary: c"Returns the milliseconds that a token's grant has left, or 0 if it has ended.",
        since: c"0.1.0",
        complexity: c"O(log N) in the lock's holders",
        arity: 3,
        flags: c"readonly fast",
        acl: "lock read fast",
        keys: Keys::ReadsFirst,
        args: &[Arg::KEY, Arg::integer(c"token")],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, token) = syntax::check(call.words())?;
        let (key, client) = (call.first_key(key), call.client());
        let response = call.decide(|turn| turn.check(key, token, client));
        answer::<Self>(call, Manner::default(), response);
        Ok(())
    }
}
