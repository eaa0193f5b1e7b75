//! After each fault, and before the next, clients hold locks under every tag again.

use std::ops::Range;

use crate::client::Workload;
use crate::history::{History, Micros, Turn};

pub fn progressed(turns: &[Turn], tags: &[&str], period: Range<Micros>) -> bool {
    let is_fresh = |turn: &Turn| {
        let grant = turn.grant();
        grant.is_some_and(|grant| period.contains(&grant.made.start))
    };
    tags.iter().all(|tag| {
        turns
            .iter()
            .rev()
            .any(|turn| turn.key.starts_with(tag) && is_fresh(turn))
    })
}

pub fn stalls(history: &History) -> Vec<String> {
    let workload = if history.injections.is_empty() {
        Workload::Paced
    } else {
        Workload::Busy
    };
    let disturbances = history.disturbances();
    let next_starts = disturbances.iter().skip(1).map(|next| next.start);
    let periods = disturbances.iter().zip(next_starts.chain([Micros::MAX]));
    periods
        .filter(|(last, next)| !progressed(&history.turns, workload.tags(), last.end..*next))
        .map(|(last, _)| format!("no progress after the faults of {last:?}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::super::sample::held;
    use super::*;
    use crate::client::TAGS;
    use crate::fault::Fault;
    use crate::history::{Injection, Span};

    fn stalls_with_grants_at(times: [Micros; 3]) -> usize {
        let turn = |(tag, time): (&str, Micros)| Turn {
            key: format!("{tag}x"),
            ..held(1, time, time, time + 5)
        };
        let history = History {
            turns: TAGS.into_iter().zip(times).map(turn).collect(),
            injections: vec![Injection {
                fault: Fault::Crash,
                span: Span::new(100, 200),
                lost_writes: false,
            }],
            ..History::default()
        };
        stalls(&history).len()
    }

    #[test]
    fn one_tag_without_a_grant_after_the_fault_is_a_stall() {
        assert_eq!(stalls_with_grants_at([210, 220, 230]), 0);
        assert_eq!(stalls_with_grants_at([210, 150, 230]), 1);
    }
}
