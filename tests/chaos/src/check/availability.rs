//! What the clients noticed of a fault that majority mode should hide.

use crate::history::{Grant, Span, Turn};

/// Whether a renewing holder had its lock as the episode began, and every one that held during the
/// episode either released by choice or renewed after its end.
pub fn renewing_holder_kept_its_lock(turns: &[Turn], episode: Span) -> bool {
    let mut held_at_first = false;
    for (turn, grant) in turns.iter().filter_map(|turn| Some((turn, turn.grant()?))) {
        let held = Span::new(grant.made.start, turn.finished);
        if let Some(kept) = grant.kept_by_renewing.filter(|_| held.overlaps(episode)) {
            let renewed_after = grant.found_held.iter().any(|it| it.end > episode.end);
            if !kept && !renewed_after && grant.made.end < episode.end {
                return false;
            }
            held_at_first |= held.start <= episode.start;
        }
    }
    held_at_first
}

/// The grants that ended while their holders still wanted them.
pub fn lost_locks(turns: &[Turn]) -> Vec<String> {
    let is_lost = |it: &Grant| {
        it.found_gone.is_some() || it.kept_by_renewing == Some(false) || it.lost_by_watchdog
    };
    let lost = turns.iter().filter(|it| it.grant().is_some_and(is_lost));
    lost.map(|it| format!("{} lost {} by {}", it.owner, it.key, it.finished))
        .collect()
}

/// Resends and failed calls. A newcomer may try the node that is down, so its own are left out.
pub fn failed_calls(turns: &[Turn], episode: Span) -> usize {
    let lasting = turns.iter().filter(|turn| !turn.newcomer);
    lasting
        .flat_map(|turn| &turn.setbacks)
        .filter(|setback| (episode.start..episode.end).contains(&setback.at))
        .count()
}

/// The errors that no fault should cause.
pub fn unexpected_errors(turns: &[&Turn]) -> Vec<String> {
    let of = |turn: &&Turn| {
        let unexpected = turn.setbacks.iter().filter(|setback| setback.unexpected);
        Vec::from_iter(unexpected.map(|it| format!("{} at {}: {}", turn.owner, it.at, it.cause)))
    };
    turns.iter().flat_map(of).collect()
}

#[cfg(test)]
mod tests {
    use super::super::sample::{changed, held};
    use super::*;
    use crate::history::Setback;

    #[test]
    fn one_lost_lock_spoils_a_failover_and_so_does_having_no_holder() {
        let renewing = |start, kept| {
            changed(held(1, 1, start, start + 50), |grant| {
                grant.kept_by_renewing = Some(kept)
            })
        };
        let kept = |turns: &[Turn]| renewing_holder_kept_its_lock(turns, Span::new(100, 200));
        assert!(kept(&[renewing(0, false), renewing(90, true)]));
        assert!(!kept(&[renewing(90, false), renewing(150, true)]));
        assert!(!kept(&[renewing(0, true), renewing(150, true)]));
        let lost_later = changed(renewing(90, false), |it| {
            it.found_held.push(Span::new(205, 210))
        });
        assert!(kept(&[lost_later]));
    }

    #[test]
    fn a_lock_is_lost_if_the_server_the_holder_or_its_client_says_so() {
        let lost = |change: fn(&mut Grant)| lost_locks(&[changed(held(1, 1, 0, 9), change)]).len();
        assert_eq!(lost(|it| it.kept_by_renewing = Some(true)), 0);
        assert_eq!(lost(|it| it.kept_by_renewing = Some(false)), 1);
        assert_eq!(lost(|it| it.found_gone = Some(Span::new(0, 5))), 1);
        assert_eq!(lost(|it| it.lost_by_watchdog = true), 1);
    }

    #[test]
    fn only_a_lasting_clients_setbacks_within_the_episode_count() {
        let setback = |at| Setback {
            at,
            cause: String::new(),
            unexpected: at == 50,
        };
        let turn = |newcomer| Turn {
            newcomer,
            setbacks: [50, 150].map(setback).into(),
            ..held(1, 1, 0, 300)
        };
        assert_eq!(
            failed_calls(&[turn(false), turn(true)], Span::new(100, 200)),
            1
        );
        assert_eq!(unexpected_errors(&[&turn(true)]).len(), 1);
    }
}
