//! The commands that carry a lock's changes to replicas and the AOF.

use holdfast_core::format::{Version, record};
use holdfast_core::{Error, syntax};

use super::arguments::OWNER;
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};
use crate::host::apply_command;

pub struct Apply;

impl Command for Apply {
    const SPEC: Spec = Spec {
        name: apply_command(Version::One),
        summary: c"Internal: carries a change of a lock to replicas and the AOF.",
        since: c"0.1.0",
        complexity: c"O(log N) in the lock's holders",
        arity: -4,
        // Many servers replay the AOF's transactions as the default user, and drop what it may not run.
        // With no-auth this command needs no permission. It refuses every client by itself.
        flags: c"write admin no-auth",
        acl: "write admin dangerous slow",
        keys: Keys::WritesFirst,
        args: &[Arg::KEY, OWNER, Arg::string(c"record")],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        if !call.is_replay() {
            return Err(Error::Internal);
        }
        let [key, owner, record] = syntax::apply(call.words())?;
        let change = record::decode(owner, record)?;
        let key = call.first_key(key);
        call.replay(key, |engine, key| engine.replay(key, change));
        call.reply().ok();
        Ok(())
    }
}

/// The same under another name, which a release that has only format 1 does not know.
pub struct Apply2;

impl Command for Apply2 {
    const SPEC: Spec = Spec {
        name: apply_command(Version::Two),
        since: c"0.2.0",
        ..Apply::SPEC
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        Apply::run(call)
    }
}
