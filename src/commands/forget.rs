use holdfast_core::journal::Id;
use holdfast_core::{Error, syntax};

use super::call::Call;
use super::command::Command;
use super::follow::with_node;
use crate::binding::{Arg, Keys, Spec};
use crate::callbacks::group;
use crate::clock::monotonic_clock;

pub struct Forget;

impl Command for Forget {
    const SPEC: Spec = Spec {
        name: c"lock.forget",
        summary: c"Drops a dead member that will not be replaced from the group.",
        since: c"0.3.0",
        complexity: c"O(N) in the members",
        arity: 2,
        flags: c"admin deny-script",
        acl: "admin dangerous slow",
        keys: Keys::None,
        args: &[Arg::string(c"id")],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let id = Id(syntax::forget(call.words())?);
        call.require_primary()?;
        with_node(|node| node.forget(id, monotonic_clock()))?;
        group::poll(call.context());
        call.reply().ok();
        Ok(())
    }
}
