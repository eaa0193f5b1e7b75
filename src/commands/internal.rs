//! The commands that the module sends to itself.

use holdfast_core::format::{Version, record};
use holdfast_core::{Error, syntax};

use super::arguments::OWNER;
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Args, Context, Handler, Keys, Reply, Spec};
use crate::callbacks::STATS_MARK;
use crate::host::{PROBE, apply_command};

pub struct Apply;

impl Command for Apply {
    const SPEC: Spec = Spec {
        name: apply_command(Version::One),
        summary: c"Internal: carries a change of a lock to replicas and the AOF.",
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
        ..Apply::SPEC
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        Apply::run(call)
    }
}

/// Does nothing. The module calls it to have the server make the checks that come before a write.
pub struct Probe;

impl Handler for Probe {
    const SPEC: Spec = Spec {
        name: PROBE,
        summary: c"Internal: succeeds if the server would accept a write to the keys, and changes nothing.",
        complexity: c"O(N) in the number of keys",
        arity: -2,
        flags: c"write admin fast no-slowlog",
        acl: "write admin dangerous fast",
        keys: Keys::WritesAll,
        args: &[Arg::KEY.repeated()],
    };

    fn handle(context: Context<'_>, _: Args<'_>) {
        Reply(context).ok();
    }
}

/// Does nothing. The module calls it to leave a line in the server's statistics.
pub struct StatsMark;

impl Handler for StatsMark {
    const SPEC: Spec = Spec {
        name: STATS_MARK,
        summary: c"Internal: lets the module notice CONFIG RESETSTAT, and changes nothing.",
        complexity: c"O(1)",
        arity: 1,
        flags: c"admin fast no-slowlog allow-stale allow-loading",
        acl: "admin dangerous fast",
        keys: Keys::None,
        args: &[],
    };

    fn handle(context: Context<'_>, _: Args<'_>) {
        Reply(context).ok();
    }
}

/// Lets a test show that the server outlives a panic.
#[cfg(debug_assertions)]
pub struct Panic;

#[cfg(debug_assertions)]
impl Command for Panic {
    const SPEC: Spec = Spec {
        name: c"lock.panic",
        summary:
            c"Internal, in debug builds only: panics now, or with any argument in every later save.",
        arity: -1,
        keys: Keys::None,
        args: &[],
        ..Probe::SPEC
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        if call.words().len() == 0 {
            call.read(|_| panic!("LOCK.PANIC was called"))
        }
        crate::callbacks::PANIC_IN_SAVES.store(true, std::sync::atomic::Ordering::Relaxed);
        call.reply().ok();
        Ok(())
    }
}
