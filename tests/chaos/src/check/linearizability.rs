//! A key behaves as one lock that takes each call at one instant.
//!
//! The model has no clock and no queue. A grant that was not seen to be released gets a step that
//! ends it at any time after its lease. A refusal is checked unless something outside the model
//! could explain it: a waiter, an unanswered request, or a holder from outside the period.
//!
//! Where servers fail, only the calls that succeeded are checked.

use std::collections::BTreeMap;
use std::time::Duration;

use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

use crate::client::LONGEST_LEASE_MS;
use crate::history::{Answer, Grant, History, MS, Micros, Span, Turn};

const SEARCH_LIMIT: Duration = Duration::from_secs(60);

/// How long after its turn an owner might still hold unknowingly: a late arrival, a wait, a lease.
const AFTERMATH: Micros = (1000 + LONGEST_LEASE_MS) * MS;

#[derive(Clone)]
struct Lock;

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
struct State {
    /// By token.
    holders: BTreeMap<i64, Share>,
    last_token: i64,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
struct Share {
    limit: usize,
    weight: usize,
}

/// Which replies are checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Everything,
    /// Not refusals, which a grace period can cause, nor the NOTHELD for a lock that was lost in a gap.
    Successes,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Grant { token: i64, share: Share },
    Refuse(Share),
    FindHeld(i64),
    FindGone(i64),
    End(i64),
}

impl State {
    fn admits(&self, newcomer: Share) -> bool {
        let shares = || self.holders.values().chain([&newcomer]);
        let weight: usize = shares().map(|share| share.weight).sum();
        shares().all(|share| weight <= share.limit)
    }
}

impl Model for Lock {
    type State = State;
    type Op = Step;
    type Metadata = ();

    fn init() -> State {
        State::default()
    }

    fn step(state: &State, step: &Step) -> (bool, State) {
        let mut next = state.clone();
        let legal = match *step {
            Step::Grant { token, share } => {
                next.holders.insert(token, share);
                next.last_token = token;
                state.admits(share) && token > state.last_token
            }
            Step::Refuse(share) => !state.admits(share),
            Step::FindHeld(token) => state.holders.contains_key(&token),
            Step::FindGone(token) => !state.holders.contains_key(&token),
            Step::End(token) => next.holders.remove(&token).is_some(),
        };
        (legal, next)
    }
}

/// The parts of a history that are checked, each on its own.
pub fn periods(history: &History) -> (Vec<Span>, Scope) {
    let mut faults = history.storms.iter().flat_map(|storm| &storm.faults);
    if history.steps.is_empty() && faults.all(|it| it.fault.spares_the_servers()) {
        return (vec![Span::new(0, Micros::MAX)], Scope::Everything);
    }
    // Each storm or step with the calm on both its sides, which keeps the search small.
    let spans = history.disturbances();
    let starts = [0].into_iter().chain(spans.iter().map(|span| span.end));
    let ends = spans
        .iter()
        .skip(1)
        .map(|span| span.start)
        .chain([Micros::MAX]);
    let periods = starts.zip(ends).map(|(start, end)| Span::new(start, end));
    (periods.collect(), Scope::Successes)
}

/// Returns the number of operations that were checked.
pub fn check(turns: &[&Turn], period: Span, scope: Scope) -> Result<usize, String> {
    let is_inside = |turn: &Turn| period.contains(Span::new(turn.asked.start, turn.finished));
    let excuses: Vec<(Span, &str)> = turns
        .iter()
        .filter_map(|turn| Some((unmodelled_presence(turn, is_inside(turn))?, &*turn.owner)))
        .filter(|(presence, _)| presence.overlaps(period))
        .collect();
    let is_excused = |turn: &Turn| {
        excuses
            .iter()
            .any(|(presence, owner)| presence.overlaps(turn.asked) && *owner != turn.owner)
    };
    let mut steps = Vec::new();
    for turn in turns.iter().filter(|turn| is_inside(turn)) {
        let share = Share {
            limit: turn.limit,
            weight: turn.weight,
        };
        match &turn.answer {
            Answer::Granted(grant) => steps.extend(steps_of(grant, share)),
            Answer::Busy if !is_excused(turn) => {
                steps.push((turn.asked, Step::Refuse(share)));
            }
            Answer::Busy | Answer::Inconclusive => {}
        }
    }
    if scope == Scope::Successes {
        steps.retain(|(_, step)| !matches!(step, Step::Refuse(_) | Step::FindGone(_)));
    }
    let operations: Vec<_> = steps.into_iter().map(operation).collect();
    match check_operations_timeout::<Lock>(&operations, SEARCH_LIMIT) {
        CheckResult::Ok => Ok(operations.len()),
        verdict => Err(format!("{} in {period:?}: {verdict:?}", turns[0].key)),
    }
}

/// When this turn could cause a refusal without the model's knowing.
fn unmodelled_presence(turn: &Turn, is_modelled: bool) -> Option<Span> {
    let start = turn.asked.start;
    match turn.grant() {
        _ if turn.doubtful => Some(Span::new(start, turn.finished + AFTERMATH)),
        Some(grant) if !is_modelled => Some(match grant.released {
            Some(release) => Span::new(start, release.end),
            None => Span::new(start, turn.finished + AFTERMATH),
        }),
        _ => turn.queued.then_some(turn.asked),
    }
}

fn steps_of(grant: &Grant, share: Share) -> Vec<(Span, Step)> {
    let token = grant.token;
    let end = grant
        .released
        .unwrap_or(Span::new(grant.kept_until, Micros::MAX));
    let mut steps = vec![
        (grant.made, Step::Grant { token, share }),
        (end, Step::End(token)),
    ];
    steps.extend(
        grant
            .found_held
            .iter()
            .map(|&span| (span, Step::FindHeld(token))),
    );
    steps.extend(grant.found_gone.map(|span| (span, Step::FindGone(token))));
    steps
}

fn operation((span, op): (Span, Step)) -> Operation<Lock> {
    Operation {
        client_id: None,
        call_time: span.start,
        return_time: span.end,
        op,
        metadata: None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::sample::{changed, held, refused};
    use super::*;

    fn is_linearizable(turns: &[&Turn]) -> bool {
        check(turns, Span::new(0, Micros::MAX), Scope::Everything).is_ok()
    }

    /// Granted at 0, never released, and promised until 50.
    fn abandoned() -> Turn {
        changed(held(1, 1, 0, 50), |grant| {
            grant.released = None;
            grant.kept_until = 50;
        })
    }

    #[test]
    fn a_grant_must_fit_the_limit_and_raise_the_token() {
        assert!(is_linearizable(&[&held(1, 1, 0, 10), &held(1, 2, 20, 30)]));
        assert!(is_linearizable(&[&held(2, 1, 0, 10), &held(2, 2, 5, 30)]));
        assert!(!is_linearizable(&[&held(1, 1, 0, 10), &held(2, 2, 5, 30)]));
        assert!(!is_linearizable(&[&held(1, 2, 0, 10), &held(1, 1, 20, 30)]));
    }

    #[test]
    fn a_grant_must_fit_by_weight() {
        let weighing = |weight, token| Turn {
            weight,
            ..held(8, token, 5 * token, 30)
        };
        assert!(is_linearizable(&[&weighing(5, 1), &weighing(3, 2)]));
        assert!(!is_linearizable(&[&weighing(5, 1), &weighing(4, 2)]));
    }

    #[test]
    fn a_lease_may_lapse_at_its_end_but_not_before() {
        assert!(is_linearizable(&[&abandoned(), &held(1, 2, 60, 70)]));
        assert!(!is_linearizable(&[&abandoned(), &held(1, 2, 30, 40)]));
        let gone_at = |time| {
            changed(abandoned(), |g| {
                g.found_gone = Some(Span::new(time, time + 1))
            })
        };
        assert!(is_linearizable(&[&gone_at(60)]));
        assert!(!is_linearizable(&[&gone_at(30)]));
    }

    #[test]
    fn a_renewal_may_not_revive_a_grant() {
        let revived = changed(abandoned(), |grant| {
            grant.found_held.push(Span::new(80, 81))
        });
        assert!(!is_linearizable(&[&revived, &held(1, 2, 60, 70)]));
    }

    #[test]
    fn a_refusal_needs_a_holder_or_a_waiter() {
        let waiter = Turn {
            queued: true,
            answer: Answer::Inconclusive,
            ..refused(1, 19)
        };
        assert!(is_linearizable(&[&held(1, 1, 0, 10), &refused(1, 5)]));
        assert!(is_linearizable(&[&waiter, &refused(1, 20)]));
        assert!(!is_linearizable(&[&held(1, 1, 0, 10), &refused(1, 20)]));
    }

    #[test]
    fn a_holder_from_before_the_period_explains_a_refusal() {
        let turns = [&held(1, 1, 0, 30), &refused(1, 20)];
        assert_eq!(check(&turns, Span::new(10, 100), Scope::Everything), Ok(0));
    }
}
