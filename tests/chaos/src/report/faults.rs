//! The totals of the faults that came alone.

use std::collections::BTreeMap;

use crate::fault::Fault;
use crate::history::History;
use crate::plan::Quota;

#[derive(Default)]
pub struct FaultTotals {
    counts: BTreeMap<Fault, usize>,
    losing_writes: usize,
}

impl FaultTotals {
    pub fn add(&mut self, history: &History) {
        for injection in &history.injections {
            *self.counts.entry(injection.fault).or_default() += 1;
            self.losing_writes += usize::from(injection.lost_writes);
        }
    }

    pub fn lines(&self) -> Vec<(usize, String)> {
        let counts = self.counts.iter();
        counts
            .map(|(fault, &n)| (n, format!("{fault:?}")))
            .collect()
    }

    /// What was counted, the count, and the least that will do.
    pub fn against(&self, quota: &Quota) -> Vec<(&'static str, usize, usize)> {
        let count = |is_it: fn(Fault) -> bool| {
            let chosen = self.counts.iter().filter(|(fault, _)| is_it(**fault));
            chosen.map(|(_, count)| count).sum()
        };
        vec![
            (
                "failovers or crashes",
                count(Fault::is_failover_or_crash),
                quota.failovers_or_crashes,
            ),
            (
                "crashes that lost writes",
                self.losing_writes,
                quota.crashes_losing_writes,
            ),
            ("slot moves", count(Fault::is_slot_move), quota.slot_moves),
        ]
    }
}
