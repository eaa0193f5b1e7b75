//! The model's time, which passes in ticks.

use std::hash::{DefaultHasher, Hasher};

use holdfast_core::{Millis, Monotonic};

/// Longer than a replica's sleep on a vouch, so a prompt answer is one within the same tick.
pub const TICK: Millis = Millis(1000);
pub const TIMEOUT: Millis = TICK;
pub const LEASE: Millis = Millis(2 * TICK.0);
/// The least that the settings allow. All clocks agree, except for a step.
pub const GRACE: Millis = Millis(LEASE.0 + TIMEOUT.0);

/// Far above every offset and counter, so that [`Ages`] can tell a time from those.
pub const ORIGIN: Monotonic = Monotonic(1 << 40);

pub fn a_grace_before(now: Monotonic) -> Monotonic {
    Monotonic(now.0 - GRACE.0 * 1000)
}

/// Hashes each time as its age, and all ages from the grace period up as one.
///
/// Every stored time is in the past, and no rule looks back further than that. So states with one
/// such hash have the same futures, and the search ends although time does not.
pub struct Ages {
    now: Monotonic,
    bytes: Vec<u8>,
}

impl Ages {
    pub fn at(now: Monotonic) -> Self {
        let bytes = Vec::with_capacity(512);
        Self { now, bytes }
    }
}

impl Hasher for Ages {
    fn write(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    fn write_u64(&mut self, number: u64) {
        let number = if number >= ORIGIN.0 {
            assert!(number <= self.now.0, "a stored time is in the future");
            ORIGIN.0 + self.now.since(Monotonic(number)).min(GRACE).0
        } else {
            number
        };
        self.write(&number.to_le_bytes());
    }

    fn finish(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(&self.bytes);
        hasher.finish()
    }
}
