//! Following CONFIG RESETSTAT.
//!
//! No server has an event for it, and a command filter would make every command dearer. So the module
//! calls a command of its own once. Only a reset removes that call from the server's statistics. The
//! module looks for it when INFO asks, or when there are new counts to place before or after a reset.

use std::cell::Cell;

use holdfast_core::{Engine, Millis, Monotonic, Notice};

use crate::binding::{Context, Keys, MainThread, NoOp, Spec, log};
use crate::clock::monotonic_clock;
use crate::host::engine;

pub static STATS_MARK: NoOp = NoOp::new(Spec {
    name: c"lock.statsmark",
    summary: c"Internal: lets the module notice CONFIG RESETSTAT, and changes nothing.",
    since: c"0.2.0",
    complexity: c"O(1)",
    arity: 1,
    flags: c"admin fast no-slowlog allow-stale allow-loading",
    acl: "admin dangerous fast",
    keys: Keys::None,
    args: &[],
});

/// A little under the period of the server's usual cron.
const INTERVAL: Millis = Millis(90);

static LAST_LOOK: MainThread<Cell<Option<Monotonic>>> = MainThread::new(Cell::new(None));

pub(super) fn look_if_due(context: Context<'_>) {
    count_panics(context);
    let is_due = |last: Monotonic| last + INTERVAL <= monotonic_clock();
    if engine::with(context, Engine::has_unsettled_stats)
        && LAST_LOOK.get(context).get().is_none_or(is_due)
    {
        look(context);
    }
}

/// Brings the figures up to date, with any reset since the last look.
pub(super) fn look(context: Context<'_>) {
    count_panics(context);
    let fields = [
        c"cmdstat_lock.statsmark",
        c"cmdstat_lock.acquire",
        c"cmdstat_lock.macquire",
        c"cmdstat_lock.renew",
        c"cmdstat_lock.release",
        c"cmdstat_lock.downgrade",
        c"cmdstat_lock.break",
    ];
    let [is_marked, used @ ..] = context
        .info_texts(c"commandstats", fields)
        .map(|it| it.is_some());
    // If the server will not run the mark now, its absence means nothing at the next look.
    let has_mark = is_marked || STATS_MARK.call(context.detached(), &[]).is_ok();
    let last_look = LAST_LOOK
        .get(context)
        .replace(has_mark.then(monotonic_clock));
    engine::with(context, |engine| {
        if last_look.is_some() && !is_marked {
            // The new counts may be from either side of the reset, and are kept. But if requests
            // caused them, and none has come since, they are from before it.
            if engine.has_unsettled_requests() && !used.contains(&true) {
                engine.settle_stats();
            }
            engine.reset_settled_stats();
        }
        engine.settle_stats();
    });
}

fn count_panics(context: Context<'_>) {
    if let panics @ 1.. = log::take_panics() {
        engine::notify(context, Notice::Panicked(panics));
    }
}
