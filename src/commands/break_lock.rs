use holdfast_core::{Error, syntax};

use super::arguments::OWNER;
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};
use crate::host::incidents;

pub struct Break;

impl Command for Break {
    const SPEC: Spec = Spec {
        name: c"lock.break",
        summary: c"Removes holders by force, and returns their owners and tokens.",
        since: c"0.1.0",
        complexity: c"O(N) in the holders removed",
        arity: -3,
        flags: c"write admin",
        acl: "write admin dangerous slow",
        keys: Keys::WritesFirst,
        args: &[
            Arg::KEY,
            Arg::one_of(
                c"whom",
                &[
                    Arg::integer(c"token").after(c"TOKEN"),
                    OWNER.after(c"OWNER"),
                    Arg::switch(c"all", c"ALL"),
                ],
            ),
        ],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, target) = syntax::Break::parse(call.words())?;
        let key = call.first_key(key);
        let broken = call.decide(|turn| turn.break_lock(key, target))?;
        incidents::log_breaks(call.context(), key, &broken, call.client());

        let reply = call.reply();
        reply.array(broken.len());
        for (owner, token) in broken {
            reply.array(2);
            reply.bytes(&owner);
            reply.integer(token.0);
        }
        Ok(())
    }
}
