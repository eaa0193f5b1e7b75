use holdfast_core::{Error, syntax};

use super::arguments::COUNT;
use super::call::Call;
use super::command::Command;
use crate::binding::{Keys, Spec};

pub struct Contended;

impl Command for Contended {
    const SPEC: Spec = Spec {
        name: c"lock.contended",
        summary:
            c"Lists the keys of the current database that have the most waiters and conflicts.",
        since: c"0.2.0",
        complexity: c"O(N log N) in the contended keys, of which it looks at 2,256 at most",
        arity: -1,
        flags: c"readonly admin",
        acl: "read admin dangerous slow",
        keys: Keys::None,
        args: &[COUNT],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (db, count) = (call.context().db(), syntax::contended(call.words())?);
        let keys = call.read(|turn| turn.contended(db, count));

        let reply = call.reply();
        reply.array(keys.len());
        for key in keys {
            reply.map(3);
            reply.field("key").bytes(key.name.as_ref().bytes);
            reply.field("waiter-count").integer(key.waiter_count as u64);
            reply.field("conflicts").integer(key.conflicts);
        }
        Ok(())
    }
}
