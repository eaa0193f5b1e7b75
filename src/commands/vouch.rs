//! How a replica tells its primary whether it is clean: by acknowledging at once, or late.

use std::thread;
use std::time::Duration;

use holdfast_core::quorum::VOUCH_SLEEP;
use holdfast_core::{Error, Millis, limits};

use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Flags, Keys, Spec};
use crate::callbacks::VOUCH;
use crate::host::{engine, monotonic_clock};

pub struct Vouch;

impl Command for Vouch {
    const SPEC: Spec = Spec {
        name: VOUCH,
        summary: c"Internal: delays a replica that may have lost a lease within the grace period.",
        since: c"0.2.0",
        complexity: c"O(1)",
        arity: 2,
        // A replica that refused it would seem clean, so nothing may deny it. It refuses every client by itself.
        flags: c"admin no-auth allow-loading allow-stale no-slowlog",
        acl: "admin dangerous slow",
        keys: Keys::None,
        args: &[Arg::integer(c"grace-ms")],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        if !call.context().flags().contains(Flags::REPLICATED) {
            return Err(Error::Internal);
        }
        let grace = str::from_utf8(call.args().get(1).bytes()).ok();
        let grace = grace.and_then(|text| text.parse().ok());
        let is_clean = grace.is_some_and(|grace| {
            let grace = Millis(limits::DURATION_MS.min(grace));
            engine::read(call.context(), |engine| {
                engine.quorum().is_clean(monotonic_clock(), grace)
            })
        });
        if !is_clean {
            thread::sleep(Duration::from_millis(VOUCH_SLEEP.0));
        }
        call.reply().ok();
        Ok(())
    }
}
