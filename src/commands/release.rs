use holdfast_core::{Error, syntax};

use super::answer::{Manner, answer};
use super::arguments::{HOLDS, OWNER, TOKEN};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};

const AFTER: Arg = Arg::integer(c"after-ms").after(c"AFTER").optional();
const BAR: Arg = Arg::integer(c"bar-ms").after(c"BAR").optional();

pub struct Release;

impl Command for Release {
    const SPEC: Spec = Spec {
        name: c"lock.release",
        summary: c"Gives up a hold or cancels a wait, and returns the holds left. Can keep others out for a while.",
        since: c"0.1.0",
        complexity: c"O(log N) in the lock's holders, plus the waiters that it admits",
        arity: -3,
        flags: c"write fast",
        acl: "lock write fast",
        keys: Keys::WritesFirst,
        args: &[Arg::KEY, OWNER, HOLDS, TOKEN, AFTER, BAR],
    };

    #[inline]
    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, request) = syntax::Release::parse(call.words())?;
        let key = call.first_key(key);
        if call.is_replay() {
            let holds_left = call.replay(key, |engine, key| engine.replay_release(key, &request));
            call.reply().integer(holds_left.into());
        } else {
            let client = call.client();
            let response = call.decide(|turn| turn.release(key, &request, client));
            answer::<Self>(call, Manner::default(), response);
        }
        Ok(())
    }
}
