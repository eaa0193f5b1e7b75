//! The figures of `INFO lock`.

use super::context::Turn;
use crate::error::CannotGrant;
use crate::group::Shut;
use crate::host::Host;
use crate::state::Histogram;

impl<H: Host> Turn<'_, H> {
    /// What the engine knows of it. The server has reasons of its own, such as being a replica.
    pub fn can_grant(&mut self) -> Result<(), CannotGrant> {
        if self.host.policy().eviction_risk {
            return Err(CannotGrant::Eviction);
        }
        let readiness = self.engine.readiness().map_err(Shut::clone);
        readiness.and(self.gate()).map_err(CannotGrant::NoQuorum)?;
        self.grace_left()
            .map_or(Ok(()), |left| Err(CannotGrant::Grace(left)))
    }

    /// Each field's name and value. Counts are as they were last settled.
    pub fn figures(&mut self) -> Vec<(&'static str, u64)> {
        let grace_left = self.grace_left().unwrap_or_default();
        let counters = self.engine.settled_stats.counters();
        let mut figures = Vec::from(counters.map(|(name, count)| (name, *count)));
        let engine = &*self.engine;
        let stats = &engine.settled_stats;
        let shortest_lease = engine.shortest_lease.get(self.monotonic);
        figures.extend([
            ("waiters", engine.queues.waits().len() as u64),
            ("observers", engine.observers.len() as u64),
            ("tracked_keys", engine.keys.len() as u64),
            ("wait_p50_us", stats.waits.quantile(0.5)),
            ("wait_p99_us", stats.waits.quantile(0.99)),
            ("wait_p999_us", stats.waits.quantile(0.999)),
            ("wait_max_us", stats.waits.max()),
            ("grace_left_ms", grace_left.0),
            ("shortest_lease_ms", shortest_lease.unwrap_or_default().0),
            ("token_floor", engine.floor().0),
            ("floor_lead_ms", engine.floor.lead_over(self.now_us).0),
            ("confirm_p50_us", stats.confirmations.quantile(0.5)),
            ("confirm_p99_us", stats.confirmations.quantile(0.99)),
            ("confirm_p999_us", stats.confirmations.quantile(0.999)),
            ("confirm_max_us", stats.confirmations.max()),
        ]);
        figures
    }

    /// The same, for the histograms.
    pub fn histograms(&self) -> [(&'static str, Histogram); 3] {
        let stats = &self.engine.settled_stats;
        [
            ("wait_histogram_us", stats.waits.histogram.clone()),
            ("hold_histogram_us", stats.holds.clone()),
            (
                "confirm_histogram_us",
                stats.confirmations.histogram.clone(),
            ),
        ]
    }
}
