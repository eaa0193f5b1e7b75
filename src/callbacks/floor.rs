//! Keeping the token floor in the AOF, and logging when it leaves the clock behind.

use std::cell::Cell;

use crate::binding::{Context, MainThread, Timer, log, server};
use crate::host::engine;
use crate::settings;

/// Clocks that are kept in step never differ by this much.
const FAR_AHEAD_SECONDS: u64 = 60;

/// The floor's lead over the clock when it was last logged, or the least that it has been since.
static KNOWN_LEAD_SECONDS: MainThread<Cell<u64>> = MainThread::new(Cell::new(0));

static APPEND: Timer = Timer::new(append_floor);

/// An AOF that is rewritten without the RDB preamble has nowhere to keep the floor, so it goes into
/// the commands that follow the rewrite.
pub(super) fn keep_through_rewrite(context: Context<'_>) {
    if context.info_number(c"persistence", c"aof_rewrite_in_progress") == 1 {
        append_floor_soon(context);
    }
}

/// Adds the floor to the AOF, as a command that stands in no transaction.
pub fn append_floor_soon(context: Context<'_>) {
    if settings::save_token_floor() {
        APPEND.run_within(context, 0);
    }
}

fn append_floor(context: Context<'_>) {
    let floor = engine::floor(context).0 as i64;
    if !server::may_replicate(context) {
        APPEND.run_within(context, 10);
    } else if floor > 0 {
        context.append_to_aof(c"lock.tokenfloor", floor);
    }
}

/// Logs each jump once, whether the floor rose or the clock fell.
pub(super) fn log_if_far_ahead(context: Context<'_>) {
    let floor = engine::floor(context).0;
    let lead = floor.saturating_sub(server::unix_micros(context)) / 1_000_000;
    let known = KNOWN_LEAD_SECONDS.get(context);
    if lead >= known.get() + FAR_AHEAD_SECONDS {
        log::warning(&format!(
            "The token floor, {floor}, is {lead} s ahead of the clock, after a RESTORE, \
             LOCK.TOKENFLOOR or a wrong clock. A server that lacks this floor would issue lower \
             tokens: see \"A floor far ahead of the clock\" in docs/operations.md"
        ));
        known.set(lead);
    } else {
        known.set(lead.min(known.get()));
    }
}
