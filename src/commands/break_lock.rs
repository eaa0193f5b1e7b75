use holdfast_core::{Answer, Error, Response, syntax};

use super::answer::{Manner, answer};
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
        let (key, client) = (call.first_key(key), call.client());
        let response = call.decide(|turn| turn.break_lock(key, target, client));
        if let Ok(Response::Now(Answer::Broken(broken)) | Response::Held(Answer::Broken(broken))) =
            &response
        {
            incidents::log_breaks(call.context(), key, broken, client);
        }
        answer::<Self>(call, Manner::default(), response);
        Ok(())
    }
}
