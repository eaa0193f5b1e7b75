//! What the clients noticed of a fault that majority mode should hide.

use crate::history::{Played, Span, Turn};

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

/// Attempts that got an error or no reply, other than those sent to a node that was struck.
pub fn failed_calls(turns: &[Turn], played: &Played) -> usize {
    let setbacks = turns.iter().flat_map(|turn| &turn.setbacks);
    setbacks
        .filter(|setback| (played.span.start..played.span.end).contains(&setback.at))
        .filter(|setback| played.strikes.iter().all(|it| it.node != setback.node))
        .count()
}

#[cfg(test)]
mod tests {
    use super::super::sample::{changed, held, played};
    use super::*;
    use crate::fault::Episode;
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
    fn a_call_to_the_killed_replica_does_not_count() {
        let episode = played(Episode::ReplicaCrash, &[(100, 200)]);
        let (struck, other) = (episode.strikes[0].node, episode.strikes[0].node + 1);
        let setback = |(at, node)| Setback {
            at,
            node,
            error: None,
        };
        let turn = Turn {
            setbacks: [(150, struck), (150, other), (50, other)]
                .map(setback)
                .into(),
            ..held(1, 1, 0, 300)
        };
        assert_eq!(failed_calls(&[turn], &episode), 1);
    }
}
