//! Following CONFIG RESETSTAT.
//!
//! No server has an event for it. A command filter, or Valkey's event for each command's result, would
//! make every command dearer. So the module calls a command of its own once, and looks now and then
//! for that call in the server's statistics. Only a reset removes it.

use std::cell::Cell;
use std::ffi::CStr;

use holdfast_core::{Millis, Monotonic};

use crate::binding::{Context, MainThread, log};
use crate::host::{engine, monotonic_clock};

/// The internal command that does nothing but be counted.
pub const STATS_MARK: &CStr = c"lock.statsmark";

/// A little under the period of the server's usual cron, so that each of its runs looks.
const INTERVAL: Millis = Millis(90);

static LAST_LOOK: MainThread<Cell<Option<Monotonic>>> = MainThread(Cell::new(None));

pub(super) fn look_if_due() {
    if (LAST_LOOK.get()).is_none_or(|last| last + INTERVAL <= monotonic_clock()) {
        look();
    }
}

/// Brings the figures up to date, with any reset since the last look.
pub(super) fn look() {
    let context = Context::detached();
    let fields = [
        c"cmdstat_lock.statsmark",
        c"cmdstat_lock.acquire",
        c"cmdstat_lock.macquire",
        c"cmdstat_lock.renew",
        c"cmdstat_lock.release",
        c"cmdstat_lock.downgrade",
        c"cmdstat_lock.break",
    ];
    let [is_marked, used @ ..] = context.info_has(c"commandstats", fields);
    // If the server will not run the mark now, its absence means nothing at the next look.
    let has_mark = is_marked || context.call_checked(STATS_MARK, &[]).is_ok();
    let had_mark = LAST_LOOK.replace(has_mark.then(monotonic_clock)).is_some();
    engine::with(|engine| {
        if had_mark && !is_marked {
            // What was counted since the last look may be from either side of the reset. It is kept,
            // unless no lock command has come since.
            if !used.contains(&true) {
                engine.settle_stats();
            }
            engine.reset_settled_stats();
            log::reset_panics();
        }
        engine.settle_stats();
    });
}
