//! How far ahead the bound is kept.
//!
//! A lease within the bound needs no sync of its own, but a power loss stops new grants until the bound.
//! So it covers every short lease that is in use, and a long one only while that is used often.

use crate::units::{Millis, Monotonic};

const SHORT: Millis = Millis(60_000);
const MINUTE_US: u64 = 60_000_000;
const SECOND_US: u64 = 1_000_000;
const OFTEN: usize = 10;

/// The `N` longest leases of this period and of the last, longest first.
struct Longest<const N: usize, const PERIOD_US: u64> {
    ends_at: Monotonic,
    periods: [[Millis; N]; 2],
}

impl<const N: usize, const PERIOD_US: u64> Default for Longest<N, PERIOD_US> {
    fn default() -> Self {
        Self {
            ends_at: Monotonic(0),
            periods: [[Millis(0); N]; 2],
        }
    }
}

impl<const N: usize, const PERIOD_US: u64> Longest<N, PERIOD_US> {
    #[inline]
    fn add(&mut self, lease: Millis, now: Monotonic) {
        self.advance(now);
        let leases = &mut self.periods[0];
        if lease > leases[N - 1] {
            leases[N - 1] = lease;
            leases.sort_unstable_by(|a, b| b.cmp(a));
        }
    }

    fn nth(&mut self, now: Monotonic) -> Millis {
        self.advance(now);
        self.periods[0][N - 1].max(self.periods[1][N - 1])
    }

    #[inline]
    fn advance(&mut self, now: Monotonic) {
        if now >= self.ends_at {
            let none = [Millis(0); N];
            let is_recent = now.micros_since(self.ends_at) < PERIOD_US;
            self.periods = [none, if is_recent { self.periods[0] } else { none }];
            self.ends_at = Monotonic(now.0 + PERIOD_US);
        }
    }
}

#[derive(Default)]
pub(super) struct Reach {
    short: Longest<1, MINUTE_US>,
    long: Longest<OFTEN, SECOND_US>,
}

impl Reach {
    #[inline]
    pub fn note(&mut self, lease: Millis, now: Monotonic) {
        // A follower's idea of the time is a little late, which must not make a minute's lease long.
        if lease.0 <= SHORT.0 + 1000 {
            self.short.add(lease, now);
        } else {
            self.long.add(lease, now);
        }
    }

    /// Zero if no lease calls for a bound.
    pub fn longest(&mut self, now: Monotonic) -> Millis {
        self.short.nth(now).max(self.long.nth(now))
    }
}
