//! Times a failover, from the other replica's attaching to the new primary's first grant.

use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, sleep};
use std::time::Duration;

use super::member::Member;
use crate::history::{Micros, now};

const LOOK_EVERY: Duration = Duration::from_millis(4);

/// Each replica is watched by a thread of its own, so that one that is busy does not hide what the
/// other does. Dropping the stopwatch ends them.
pub struct Stopwatch(Arc<OnceLock<Micros>>);

impl Stopwatch {
    pub fn start(replica_ports: impl Iterator<Item = u16>) -> Self {
        let reading = Arc::default();
        for port in replica_ports {
            let reading = Arc::downgrade(&reading);
            thread::spawn(move || watch(Member::new(port), &reading));
        }
        Self(reading)
    }

    /// It counts from the last look that found no replica attached, so it errs on the long side.
    pub fn reading(&self) -> Option<Micros> {
        self.0.get().copied()
    }
}

fn watch(mut node: Member, reading: &Weak<OnceLock<Micros>>) {
    let (mut unattached_at, mut attached) = (now(), false);
    while let Some(reading) = reading.upgrade().filter(|it| it.get().is_none()) {
        let looked_at = now();
        attached = attached || node.is_followed();
        if !attached {
            unattached_at = looked_at;
        } else if node.grants() {
            reading.get_or_init(|| now() - unattached_at);
        }
        drop(reading);
        sleep(LOOK_EVERY);
    }
}
