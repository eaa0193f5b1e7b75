//! The figures of `INFO lock`.

use super::context::Turn;
use crate::host::Host;

impl<H: Host> Turn<'_, H> {
    /// Each field's name and value.
    pub fn figures(&mut self) -> Vec<(&'static str, u64)> {
        let grace_left = self.grace_left().unwrap_or_default();
        let engine = &*self.engine;
        let stats = &engine.stats;
        vec![
            ("grants", stats.grants),
            ("reentries", stats.reentries),
            ("refusals", stats.refusals),
            ("renewals", stats.renewals),
            ("releases", stats.releases),
            ("lapses", stats.lapses),
            ("notheld", stats.notheld),
            ("breaks", stats.breaks),
            ("timeouts", stats.timeouts),
            ("deadlocks", stats.deadlocks),
            ("waiters", engine.queues.waits().len() as u64),
            ("tracked_keys", engine.keys.len() as u64),
            ("wait_p50_us", stats.waits.quantile(0.5)),
            ("wait_p99_us", stats.waits.quantile(0.99)),
            ("wait_p999_us", stats.waits.quantile(0.999)),
            ("wait_max_us", stats.waits.max()),
            ("grace_left_ms", grace_left.0),
            ("token_floor", engine.floor().0),
            ("floor_lead_ms", engine.floor.lead_over(self.now_us).0),
        ]
    }
}
