use holdfast_core::{Error, syntax};

use super::answer::{Manner, answer};
use super::arguments::{OWNER, TOKEN};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};

pub struct Downgrade;

impl Command for Downgrade {
    const SPEC: Spec = Spec {
        name: c"lock.downgrade",
        summary: c"Makes a holder's grant shared, and admits the readers that wait.",
        since: c"0.1.0",
        complexity: c"O(log N) in the lock's holders, plus the waiters that it admits",
        arity: -3,
        flags: c"write fast",
        acl: "lock write fast",
        keys: Keys::WritesFirst,
        args: &[Arg::KEY, OWNER, TOKEN],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, claim) = syntax::Claim::parse(call.words())?;
        let (key, client) = (call.first_key(key), call.client());
        let response = call.decide(|turn| turn.downgrade(key, claim, client));
        answer::<Self>(call, Manner::default(), response);
        Ok(())
    }
}
