//! Runs the checks over a whole history.

use std::collections::BTreeMap;
use std::fmt;

use super::{availability, exclusion, linearizability, progress, tokens};
use crate::fault::Episode;
use crate::history::{History, Played, Turn};

#[derive(Default)]
pub struct Findings {
    pub overlaps: Vec<String>,
    pub falling_tokens: Vec<String>,
    pub stale_writes: Vec<String>,
    pub not_linearizable: Vec<String>,
    pub stalls: Vec<String>,
    pub unexpected_errors: Vec<String>,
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
    let (periods, scope) = linearizability::periods(history);
    for turns in by_key(history).values() {
        found
            .unexpected_errors
            .extend(availability::unexpected_errors(turns));
        for &period in &periods {
            match linearizability::check(turns, period, scope) {
                Ok(operations) => found.operations_linearized += operations,
                Err(violation) => found.not_linearizable.push(violation),
            }
        }
    }
    found
}

/// Majority mode keeps both promises through a step of a clock, but not through a failover while
/// the clock is wrong or within a grace period of a step. Such an episode lasts for all that time.
/// The control that does this on purpose is checked like any other.
pub fn is_uncovered(played: &Played) -> bool {
    played.failed_over && matches!(played.episode, Episode::ClockForward | Episode::ClockAnyWay)
}

/// Leaves out what was asked for while nothing is promised.
fn by_key(history: &History) -> BTreeMap<&str, Vec<&Turn>> {
    let uncovered = Vec::from_iter(history.episodes.iter().filter(|it| is_uncovered(it)));
    let is_covered = |turn: &&Turn| !uncovered.iter().any(|it| it.span.overlaps(turn.asked));
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    for turn in history.turns.iter().filter(is_covered) {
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
            ("stalls", &self.stalls),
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
    use super::super::sample::{held, played};
    use super::*;

    fn overlaps(episode: Episode, failed_over: bool, second_asks: i64) -> usize {
        let history = History {
            turns: vec![held(1, 1, 0, 900), held(1, 2, second_asks, 900)],
            episodes: vec![Played {
                failed_over,
                ..played(episode, &[(100, 200)])
            }],
            ..History::default()
        };
        safety(&history).overlaps.len()
    }

    #[test]
    fn only_a_failover_during_a_step_of_a_clock_excuses_a_second_holder() {
        assert_eq!(overlaps(Episode::ClockForward, true, 150), 0);
        assert_eq!(overlaps(Episode::ClockForward, true, 250), 1);
        assert_eq!(overlaps(Episode::ClockForward, false, 150), 1);
        assert_eq!(overlaps(Episode::Storm, true, 150), 1);
    }

    #[test]
    fn a_fault_overlaps_if_it_begins_before_an_earlier_one_is_undone() {
        let storm = played(Episode::Storm, &[(0, 50), (10, 20), (30, 70), (80, 90)]);
        assert_eq!(storm.overlapping(), 2);
    }
}
