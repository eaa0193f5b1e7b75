use uuid::Uuid;

use crate::binding::{Args, Handler, Keys, Reply, Spec};

pub struct NewOwner;

impl Handler for NewOwner {
    const SPEC: Spec = Spec {
        name: c"lock.newowner",
        summary: c"Returns a random UUID, to use as an owner.",
        since: c"0.1.0",
        complexity: c"O(1)",
        arity: 1,
        flags: c"fast",
        acl: "lock fast",
        keys: Keys::None,
        args: &[],
    };

    fn handle(args: Args<'_>) {
        Reply(args.context()).bytes(Uuid::new_v4().to_string().as_bytes());
    }
}
