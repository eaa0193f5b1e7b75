//! The figures of `INFO lock`.

use hdrhistogram::Histogram;

use super::Turn;
use crate::{Error, Host, limits};

pub(super) struct Stats {
    pub grants: u64,
    pub reentries: u64,
    pub renewals: u64,
    pub releases: u64,
    pub lapses: u64,
    pub breaks: u64,
    pub timeouts: u64,
    refusals: u64,
    notheld: u64,
    deadlocks: u64,
    waits_us: Histogram<u64>,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            grants: 0,
            reentries: 0,
            renewals: 0,
            releases: 0,
            lapses: 0,
            breaks: 0,
            timeouts: 0,
            refusals: 0,
            notheld: 0,
            deadlocks: 0,
            waits_us: Histogram::new_with_max(limits::DURATION_MS * 1000, 2)
                .expect("the bounds are valid"),
        }
    }
}

impl Stats {
    pub fn count(&mut self, error: &Error) {
        match error {
            Error::Busy(_) => self.refusals += 1,
            Error::NotHeld(_) => self.notheld += 1,
            Error::Deadlock => self.deadlocks += 1,
            _ => {}
        }
    }

    pub fn record_wait(&mut self, micros: u64) {
        self.waits_us.saturating_record(micros);
    }
}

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
            ("waiters", engine.waits.len() as u64),
            ("tracked_keys", engine.watches.len() as u64),
            ("wait_p50_us", stats.waits_us.value_at_quantile(0.5)),
            ("wait_p99_us", stats.waits_us.value_at_quantile(0.99)),
            ("wait_p999_us", stats.waits_us.value_at_quantile(0.999)),
            ("wait_max_us", stats.waits_us.max()),
            ("grace_left_ms", grace_left.0),
            ("token_floor", engine.floor().0),
            ("floor_lead_ms", engine.floor.lead_over(self.now_us).0),
        ]
    }
}
