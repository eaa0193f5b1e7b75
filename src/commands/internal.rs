//! The commands that the module sends to itself.

use holdfast_core::{Error, syntax};

use super::OWNER;
use crate::host::{Arg, Call, Command, Keys, Spec};

pub struct Apply;

impl Command for Apply {
    const SPEC: Spec = Spec {
        name: c"lock.apply",
        summary: c"Internal: carries a change of a lock to replicas and the AOF.",
        complexity: c"O(log N) in the lock's holders",
        arity: -4,
        flags: c"write admin",
        acl: "write admin dangerous slow",
        keys: Keys::WritesFirst,
        args: &[Arg::KEY, OWNER, Arg::string(c"record")],
    };

    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        if !call.is_replay() {
            return Err(Error::Internal);
        }
        let (key, change) = syntax::apply(call.words())?;
        let key = call.first_key(key);
        call.replay(key, |engine, key| engine.replay(key, change))?;
        call.reply().ok();
        Ok(())
    }
}

/// Its whole worth is in the checks that the server makes before it runs a write.
pub struct Probe;

impl Command for Probe {
    const SPEC: Spec = Spec {
        name: c"lock.probe",
        summary: c"Internal: succeeds if the server would accept a write to the keys, and changes nothing.",
        complexity: c"O(N) in the number of keys",
        arity: -2,
        flags: c"write admin fast no-slowlog",
        acl: "write admin dangerous fast",
        keys: Keys::WritesAll,
        args: &[Arg::KEY.repeated()],
    };

    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        call.reply().ok();
        Ok(())
    }
}

/// Lets a test show that the server outlives a panic in the engine.
#[cfg(debug_assertions)]
pub struct Panic;

#[cfg(debug_assertions)]
impl Command for Panic {
    const SPEC: Spec = Spec {
        name: c"lock.panic",
        summary: c"Internal, in debug builds only: panics.",
        arity: 1,
        keys: Keys::None,
        args: &[],
        ..Probe::SPEC
    };

    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        call.read(|_| panic!("LOCK.PANIC was called"))
    }
}
