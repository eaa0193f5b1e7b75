use uuid::Uuid;

use crate::binding::{Args, Context, Handler, Keys, Reply, Spec};

pub struct NewOwner;

impl Handler for NewOwner {
    const SPEC: Spec = Spec {
        name: c"lock.newowner",
        summary: c"Returns a random UUID, to use as an owner.",
        complexity: c"O(1)",
        arity: 1,
        flags: c"fast",
        acl: "lock fast",
        keys: Keys::None,
        args: &[],
    };

    fn handle(context: Context<'_>, _: Args<'_>) {
        Reply(context).bytes(Uuid::new_v4().to_string().as_bytes());
    }
}
