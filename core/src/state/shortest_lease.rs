//! The shortest lease that holders have renewed lately. A failover must take less than they have left.

use crate::units::{Millis, Monotonic};

const KEPT_FOR: Millis = Millis(300_000);

#[derive(Default)]
pub(crate) struct ShortestLease {
    lease: Millis,
    kept_until: Monotonic,
}

impl ShortestLease {
    #[inline]
    pub fn note(&mut self, lease: Millis, now: Monotonic) {
        if lease <= self.lease || now >= self.kept_until {
            (self.lease, self.kept_until) = (lease, now + KEPT_FOR);
        }
    }

    pub fn get(&self, now: Monotonic) -> Option<Millis> {
        (now < self.kept_until).then_some(self.lease)
    }
}
