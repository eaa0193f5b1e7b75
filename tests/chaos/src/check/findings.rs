//! Runs the checks over a whole history.

use std::collections::BTreeMap;
use std::fmt;

use super::{availability, exclusion, linearizability, tokens};
use crate::history::{History, Turn};

#[derive(Default)]
pub struct Findings {
    pub overlaps: Vec<String>,
    pub falling_tokens: Vec<String>,
    pub stale_writes: Vec<String>,
    pub not_linearizable: Vec<String>,
    pub lost_locks: Vec<String>,
    pub unexpected_errors: Vec<String>,
    pub operations_linearized: usize,
}

/// The checks that controls must fail. They are quick, and need no finished history.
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
    let (periods, scope) = linearizability::periods(history);
    for turns in by_key(history).values() {
        found
            .unexpected_errors
            .extend(availability::unexpected_errors(turns));
        (found.lost_locks).extend(availability::lost_locks(turns, &history.storms));
        for &period in &periods {
            match linearizability::check(turns, period, scope) {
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
    fn kinds(&self) -> [(&str, &[String]); 6] {
        [
            ("overlaps", &self.overlaps),
            ("falling tokens", &self.falling_tokens),
            ("stale writes", &self.stale_writes),
            ("histories not linearizable", &self.not_linearizable),
            ("lost locks", &self.lost_locks),
            ("unexpected errors", &self.unexpected_errors),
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

#[cfg(test)]
mod tests {
    use super::super::sample::storm;

    #[test]
    fn a_fault_overlaps_if_it_begins_before_an_earlier_one_is_undone() {
        let storm = storm(&[(0, 50), (10, 20), (30, 70), (80, 90)]);
        assert_eq!(storm.overlapping(), 2);
    }
}
