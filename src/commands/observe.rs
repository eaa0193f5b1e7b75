use holdfast_core::{Error, syntax};

use super::answer::{Manner, answer};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};

const WAIT: Arg = Arg::block(
    c"wait",
    &[
        Arg::integer(c"wait-ms").after(c"WAIT"),
        Arg::integer(c"token").after(c"SEEN").optional(),
    ],
);

pub struct Observe;

impl Command for Observe {
    const SPEC: Spec = Spec {
        name: c"lock.observe",
        summary: c"Returns a lock's oldest holder. Can wait for that to change, without queueing.",
        since: c"0.2.0",
        complexity: c"O(log N) in the lock's holders and observers",
        arity: -2,
        flags: c"readonly fast blocking",
        acl: "lock read fast blocking",
        keys: Keys::ReadsFirst,
        args: &[Arg::KEY, WAIT.optional()],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, mut request) = syntax::Observe::parse(call.words())?;
        request.wait = call.wait_left(request.wait);
        let (key, client) = (call.first_key(key), call.client());
        let response = call.decide(|turn| turn.observe(key, request, client));
        answer::<Self>(call, Manner::default(), response);
        Ok(())
    }
}
