//! The counters of `INFO lock`.

use hdrhistogram::Histogram;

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
    pub timeouts: u64,
    pub refusals: u64,
    pub notheld: u64,
    pub deadlocks: u64,
    pub noquorum: u64,
    pub unconfirmed: u64,
    pub clock_steps: u64,
    /// From a write until a majority had it.
    pub confirmations: Durations,
    /// The waits that ended in a grant.
    pub waits: Durations,
}

impl Stats {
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

/// In microseconds, to two significant digits.
pub(crate) struct Durations(Histogram<u64>);

impl Default for Durations {
    fn default() -> Self {
        Self(Histogram::new_with_max(limits::DURATION_MS * 1000, 2).expect("the bounds are valid"))
    }
}

impl Durations {
    pub fn record(&mut self, micros: u64) {
        self.0.saturating_record(micros);
    }

    pub fn quantile(&self, quantile: f64) -> u64 {
        self.0.value_at_quantile(quantile)
    }

    pub fn max(&self) -> u64 {
        self.0.max()
    }
}
