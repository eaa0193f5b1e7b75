use holdfast_core::Error;
use uuid::Uuid;

use crate::host::{Call, Command, Keys, Spec};

pub struct NewOwner;

impl Command for NewOwner {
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

    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        call.reply().bytes(Uuid::new_v4().to_string().as_bytes());
        Ok(())
    }
}
