//! What a worker asks for, and what it does once it holds the lock.

use holdfast_conformance::Acquire;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{random_range, rng};

use super::setting::{PROBE, Workload};

const UNLIMITED: usize = usize::MAX;

/// About half of them are held at any time.
const KEYS_TO_ABANDON: usize = 48;

/// Enough that two probes seldom want the same.
const KEYS_TO_PROBE: usize = 64;

/// The kind of jobs that a worker does.
#[derive(Clone, Copy)]
pub enum Habit {
    /// Every kind of request, for a few keys.
    Contend,
    /// Takes one of many keys and never speaks of it again. If that grant is lost, nothing warns
    /// its holder before another takes the key.
    Abandon,
    /// Holds one key for seconds, by renewing.
    Lead,
    /// Holds another for seconds, and leaves the renewing to its client.
    Trust,
    /// Takes one of many keys under this tag, and releases it at once.
    Probe(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Quick,
    /// Works in steps, and renews or re-enters after each.
    Long,
    /// Sleeps past its lease, and then writes all the same.
    Oversleeping,
    /// Relies on the whole lease, and does not release.
    Silent,
    /// Renews many times, and tries again for as long as its lease lasts.
    Persistent,
    /// The client's watchdog renews.
    Watched,
}

pub struct Job {
    tag: &'static str,
    pub keys: Vec<String>,
    pub limit: usize,
    pub weight: usize,
    pub wait_ms: i64,
    pub lease_ms: i64,
    pub pace: Pace,
}

impl Job {
    pub fn random(habit: Habit, workload: Workload) -> Self {
        let tag = match habit {
            Habit::Probe(tag) => tag,
            _ => pick(workload.tags()),
        };
        let exclusive = |name: &str, wait_ms, pace| Self {
            tag,
            keys: vec![format!("{tag}{name}")],
            limit: 1,
            weight: 1,
            wait_ms,
            lease_ms: workload.lease_ms(),
            pace,
        };
        match habit {
            Habit::Contend => exclusive("", 0, Pace::Quick).varied(),
            Habit::Abandon => {
                let name = format!("seat{}", random_range(0..KEYS_TO_ABANDON));
                exclusive(&name, 0, Pace::Silent)
            }
            Habit::Lead => exclusive("leader", 500, Pace::Persistent),
            Habit::Trust => exclusive("watched", 5000, Pace::Watched),
            Habit::Probe(_) => {
                let name = format!("{PROBE}{}", random_range(0..KEYS_TO_PROBE));
                exclusive(&name, 0, Pace::Quick)
            }
        }
    }

    fn varied(self) -> Self {
        let (mut names, limits, waits): (Vec<_>, &[_], &[_]) = match random_range(0..10) {
            0..2 => (vec!["x", "y"], &[1, 1, UNLIMITED], &[0, 50, 500]),
            2..4 => (vec!["x"], &[1, 1, 2, UNLIMITED], &[0, 50, 500]),
            4..6 => (vec!["y"], &[1], &[0, 500]),
            6..8 => (vec!["permits"], &[3, 8, 8], &[0, 500]),
            // Nobody queues for this key, so a holder must account for each refusal.
            _ => (vec!["unqueued"], &[1, 1, 2, 4, UNLIMITED], &[0]),
        };
        names.shuffle(&mut rng());
        let (pace, lease_ms) = match random_range(0..100) {
            0 => (Pace::Oversleeping, 200),
            1..10 => (Pace::Long, self.lease_ms),
            _ => (Pace::Quick, random_range(500..=self.lease_ms)),
        };
        let limit = pick(limits);
        let weight = match limit {
            UNLIMITED => 1,
            // Mostly light, so that several fit.
            _ => random_range(1..=limit).min(random_range(1..=limit)),
        };
        Self {
            keys: names
                .iter()
                .map(|name| format!("{}{name}", self.tag))
                .collect(),
            limit,
            weight,
            wait_ms: pick(waits),
            lease_ms,
            pace,
            ..self
        }
    }

    pub fn order(&self, name: &str) -> Acquire {
        let is_limited = (2..UNLIMITED).contains(&self.limit);
        Acquire {
            grant: name.to_owned(),
            keys: self.keys.clone(),
            wait_ms: self.wait_ms,
            lease_ms: Some(self.lease_ms),
            shared: (self.limit > 1).then_some(true),
            limit: is_limited.then_some(self.limit),
            weight: (self.weight > 1).then_some(self.weight),
            watchdog: Some(self.pace == Pace::Watched),
            ..Acquire::default()
        }
    }
}

fn pick<T: Copy>(choices: &[T]) -> T {
    *choices.choose(&mut rng()).expect("there are some")
}
