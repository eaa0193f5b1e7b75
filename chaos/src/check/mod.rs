//! The checker. Each check takes the turns of one key and describes every violation in them.

mod exclusion;
mod linearizability;
mod progress;
#[cfg(test)]
mod sample;
mod tokens;

use std::collections::BTreeMap;
use std::fmt;

use crate::history::{History, Turn};

pub use progress::progressed;

#[derive(Default)]
pub struct Findings {
    pub overlaps: Vec<String>,
    pub falling_tokens: Vec<String>,
    pub stale_writes: Vec<String>,
    pub not_linearizable: Vec<String>,
    pub stalls: Vec<String>,
    pub operations_linearized: usize,
}

/// The checks that hold across failovers too. They are quick, and need no finished history.
pub fn safety(history: &History) -> Findings {
    let mut found = Findings::default();
    for turns in by_key(history).values() {
        found.overlaps.extend(exclusion::overlaps(turns));
        found.falling_tokens.extend(tokens::falling(turns));
        found.stale_writes.extend(tokens::stale_writes(turns));
    }
    found
}

pub fn everything(history: &History) -> Findings {
    let mut found = safety(history);
    found.stalls = progress::stalls(history);
    for turns in by_key(history).values() {
        for period in linearizability::calm_periods(&history.injections) {
            match linearizability::check(turns, period) {
                Ok(operations) => found.operations_linearized += operations,
                Err(violation) => found.not_linearizable.push(violation),
            }
        }
    }
    found
}

fn by_key(history: &History) -> BTreeMap<&str, Vec<&Turn>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    for turn in &history.turns {
        keys.entry(turn.key.as_str()).or_default().push(turn);
    }
    keys
}

impl Findings {
    fn kinds(&self) -> [(&str, &[String]); 5] {
        [
            ("overlaps", &self.overlaps),
            ("falling tokens", &self.falling_tokens),
            ("stale writes", &self.stale_writes),
            ("histories not linearizable", &self.not_linearizable),
            ("stalls", &self.stalls),
        ]
    }

    pub fn violations(&self) -> impl Iterator<Item = &String> {
        self.kinds().into_iter().flat_map(|(_, found)| found)
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = self.kinds().into_iter().filter(|kind| !kind.1.is_empty());
        let counts: Vec<_> = kinds
            .map(|(kind, found)| format!("{kind}: {}", found.len()))
            .collect();
        match counts.is_empty() {
            true => f.write_str("none"),
            false => f.write_str(&counts.join(", ")),
        }
    }
}
