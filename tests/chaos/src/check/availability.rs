//! What the clients noticed of faults that should have been hidden from them.

use crate::history::{Grant, Storm, Turn};

/// The grants that the server said were gone well before their deadlines, with no storm to explain it.
pub fn lost_locks(turns: &[&Turn], storms: &[Storm]) -> Vec<String> {
    let lost = |turn: &&Turn| {
        let gone = turn.grant()?.found_gone?;
        let explains = |storm: &Storm| storm.may_lose_locks && storm.span.overlaps(gone);
        (!storms.iter().any(explains))
            .then(|| format!("{} lost {} in {gone:?}", turn.owner, turn.key))
    };
    turns.iter().filter_map(lost).collect()
}

/// The grants that could not be renewed for as long as their holders wanted them.
pub fn failed_renewals(turns: &[Turn]) -> Vec<String> {
    let failed = |it: &Grant| it.kept_by_renewing == Some(false) || it.lost_by_watchdog;
    let lost = turns.iter().filter(|it| it.grant().is_some_and(failed));
    lost.map(|it| format!("{} lost {} by {}", it.owner, it.key, it.finished))
        .collect()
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
    use super::super::sample::{changed, held, storm};
    use super::*;
    use crate::history::{Setback, Span};

    #[test]
    fn only_a_storm_that_may_lose_locks_excuses_a_loss_and_only_in_its_time() {
        let turn = changed(held(1, 1, 0, 90), |it| {
            it.found_gone = Some(Span::new(0, 50))
        });
        let lost = |may_lose_locks, start| {
            let storms = [Storm {
                may_lose_locks,
                ..storm(&[(start, 80)])
            }];
            lost_locks(&[&turn], &storms).len()
        };
        assert_eq!([lost(true, 40), lost(true, 60), lost(false, 40)], [0, 1, 1]);
    }

    #[test]
    fn renewing_failed_if_the_holder_or_its_client_says_so() {
        let lost =
            |change: fn(&mut Grant)| failed_renewals(&[changed(held(1, 1, 0, 9), change)]).len();
        assert_eq!(lost(|it| it.kept_by_renewing = Some(true)), 0);
        assert_eq!(lost(|it| it.kept_by_renewing = Some(false)), 1);
        assert_eq!(lost(|it| it.lost_by_watchdog = true), 1);
    }

    #[test]
    fn a_resend_is_no_unexpected_error() {
        let setback = |unexpected| Setback {
            at: 50,
            cause: String::new(),
            unexpected,
        };
        let turn = Turn {
            setbacks: [true, false].map(setback).into(),
            ..held(1, 1, 0, 300)
        };
        assert_eq!(unexpected_errors(&[&turn]).len(), 1);
    }
}
