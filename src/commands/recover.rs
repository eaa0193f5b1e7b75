use holdfast_core::{Error, syntax};

use super::call::Call;
use super::command::Command;
use super::follow::with_node;
use crate::binding::{Arg, Keys, Spec, log};
use crate::callbacks::group;
use crate::clock::both_clocks;

pub struct Recover;

impl Command for Recover {
    const SPEC: Spec = Spec {
        name: c"lock.recover",
        summary: c"Makes a primary that cannot grant found a new group, without the missing nodes.",
        since: c"0.3.0",
        complexity: c"O(1), and then O(N) in the locks, in the background",
        arity: 2,
        flags: c"admin deny-script",
        acl: "admin dangerous slow",
        keys: Keys::None,
        args: &[Arg::switch(c"force", c"FORCE")],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        syntax::recover(call.words())?;
        call.require_primary()?;
        let context = call.context();
        group::poll(context);
        let now = both_clocks(context);
        let is_forced = with_node(|node| Ok(node.force(now)))?;
        if is_forced {
            log::warning("LOCK.RECOVER FORCE: founding a new group, which may lack some locks");
            group::poll(context);
        }
        call.reply().integer(is_forced.into());
        Ok(())
    }
}
