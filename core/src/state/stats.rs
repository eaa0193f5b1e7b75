//! The counters of `INFO lock`.

use std::mem;

use super::histogram::Histogram;
use crate::error::Error;
use crate::units::limits;

#[derive(Default)]
pub(crate) struct Stats {
    pub grants: u64,
    pub reentries: u64,
    pub renewals: u64,
    pub releases: u64,
    /// The releases that left a remainder.
    pub minimum_holds: u64,
    pub lapses: u64,
    pub breaks: u64,
    pub destroyed: u64,
    pub timeouts: u64,
    pub refusals: u64,
    pub notheld: u64,
    pub deadlocks: u64,
    pub noquorum: u64,
    pub unconfirmed: u64,
    pub clock_steps: u64,
    pub panics: u64,
    /// From a write until it was confirmed.
    pub confirmations: Durations,
    /// The waits that ended in a grant.
    pub waits: Durations,
    /// From a grant until its release.
    pub holds: Histogram,
}

impl Stats {
    /// Adds all that `other` has counted, and leaves it at zero.
    pub fn take_from(&mut self, other: &mut Self) {
        for (count, more) in self.counters().into_iter().zip(other.counters()) {
            *count.1 += mem::take(more.1);
        }
        self.confirmations.take_from(&mut other.confirmations);
        self.waits.take_from(&mut other.waits);
        self.holds.add(&mem::take(&mut other.holds));
    }

    /// Each counter, under its name in INFO.
    pub fn counters(&mut self) -> [(&'static str, &mut u64); 16] {
        [
            ("grants", &mut self.grants),
            ("reentries", &mut self.reentries),
            ("refusals", &mut self.refusals),
            ("renewals", &mut self.renewals),
            ("releases", &mut self.releases),
            ("minimum_holds", &mut self.minimum_holds),
            ("lapses", &mut self.lapses),
            ("notheld", &mut self.notheld),
            ("breaks", &mut self.breaks),
            ("destroyed", &mut self.destroyed),
            ("timeouts", &mut self.timeouts),
            ("deadlocks", &mut self.deadlocks),
            ("clock_steps", &mut self.clock_steps),
            ("noquorum_errors", &mut self.noquorum),
            ("unconfirmed_errors", &mut self.unconfirmed),
            ("panics", &mut self.panics),
        ]
    }

    /// Whether any of it comes from a lock command, and not from time or other commands alone.
    pub fn has_requests(&mut self) -> bool {
        self.total() > self.lapses + self.destroyed + self.clock_steps + self.panics
    }

    pub fn total(&mut self) -> u64 {
        self.counters().into_iter().map(|(_, count)| *count).sum()
    }

    pub fn count(&mut self, error: &Error) {
        match error {
            Error::Busy(_) => self.refusals += 1,
            Error::NotHeld(_) => self.notheld += 1,
            Error::Deadlock => self.deadlocks += 1,
            Error::NoQuorum(_) => self.noquorum += 1,
            Error::Unconfirmed => self.unconfirmed += 1,
            _ => {}
        }
    }
}

/// In microseconds.
pub(crate) struct Durations {
    /// To two significant digits.
    percentiles: hdrhistogram::Histogram<u64>,
    pub histogram: Histogram,
}

impl Default for Durations {
    fn default() -> Self {
        let percentiles = hdrhistogram::Histogram::new_with_max(limits::DURATION_MS * 1000, 2);
        Self {
            percentiles: percentiles.expect("the bounds are valid"),
            histogram: Histogram::default(),
        }
    }
}

impl Durations {
    pub fn record(&mut self, micros: u64) {
        self.percentiles.saturating_record(micros);
        self.histogram.record(micros);
    }

    fn take_from(&mut self, other: &mut Self) {
        if !other.percentiles.is_empty() {
            let added = self.percentiles.add(&other.percentiles);
            added.expect("their bounds are the same");
            other.percentiles.reset();
            self.histogram.add(&mem::take(&mut other.histogram));
        }
    }

    pub fn quantile(&self, quantile: f64) -> u64 {
        self.percentiles.value_at_quantile(quantile)
    }

    pub fn max(&self) -> u64 {
        self.percentiles.max()
    }
}
