//! What a holder knows of its lease, and when it renews.

use std::time::{Duration, Instant};

use super::terms::Terms;
use crate::error::{Error, Loss};

/// The server's times are whole milliseconds.
const ROUNDING: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Released,
    Exported,
    MaxHold,
    Lost(Loss),
}

impl End {
    /// What the holder is told, unless it ended the grant itself.
    pub fn loss(self) -> Option<Loss> {
        match self {
            Self::Released | Self::Exported => None,
            Self::MaxHold => Some(Loss::NotRenewed),
            Self::Lost(loss) => Some(loss),
        }
    }
}

/// A reply that opened a grant.
#[derive(Clone, Copy)]
pub struct Opening {
    pub sent_at: Instant,
    pub waited: Duration,
    pub ttl: Duration,
}

#[derive(Clone, Copy)]
pub struct Lease {
    terms: Terms,
    /// When the reply came, which is no earlier than the grant.
    began_at: Instant,
    safe_until: Instant,
    /// `None` while a renewal is under way, and without a watchdog.
    renew_at: Option<Instant>,
    /// The first end stands.
    end: Option<End>,
}

impl Lease {
    pub fn new(terms: Terms, opening: Opening, now: Instant) -> Self {
        let granted_at = opening.sent_at + opening.waited.min(now - opening.sent_at);
        let safe_until = granted_at + terms.safe_part(opening.ttl) - ROUNDING;
        let third = terms.period() / 3;
        let renew_at = (safe_until - third * 2).min(now + third);
        Self {
            terms,
            began_at: now,
            safe_until,
            renew_at: (!terms.without_watchdog).then_some(renew_at),
            end: None,
        }
    }

    pub fn terms(&self) -> Terms {
        self.terms
    }

    pub fn shrink_to_fit(&mut self, error: &Error) {
        self.terms.shrink_to_fit(error);
    }

    pub fn began_at(&self) -> Instant {
        self.began_at
    }

    pub fn safe_until(&self) -> Instant {
        self.safe_until
    }

    /// When the lock counts as lost, unless it is renewed first.
    pub fn gives_up_at(&self) -> Instant {
        let unrenewed = self.safe_until - self.terms.notice();
        self.max_hold_ends_at()
            .map_or(unrenewed, |at| at.min(unrenewed))
    }

    fn max_hold_ends_at(&self) -> Option<Instant> {
        self.began_at.checked_add(self.terms.max_hold?)
    }

    /// Ends the lease if its time is up. Every other call must follow one of these.
    pub fn advance(&mut self, now: Instant) {
        let gives_up_at = self.gives_up_at();
        if now >= gives_up_at {
            self.finish(match self.max_hold_ends_at() == Some(gives_up_at) {
                true => End::MaxHold,
                false => End::Lost(Loss::NotRenewed),
            });
        }
    }

    pub fn finish(&mut self, end: End) {
        self.end.get_or_insert(end);
    }

    pub fn end(&self) -> Option<End> {
        self.end
    }

    pub fn check(&self) -> Result<(), Loss> {
        (self.end).map_or(Ok(()), |end| Err(end.loss().unwrap_or(Loss::NotHeld)))
    }

    /// Notes a renewal, after which the server never leaves less than `asked`. One that comes too
    /// late revives nothing: the holder may have been told already.
    pub fn extend(&mut self, sent_at: Instant, asked: Duration) {
        if self.end.is_none() {
            let safe_until = sent_at + self.terms.safe_part(asked) - ROUNDING;
            self.safe_until = self.safe_until.max(safe_until);
        }
    }

    /// Whether the watchdog is to renew now. If so, [`Self::end_renewal`] must follow.
    pub fn begin_renewal(&mut self, now: Instant) -> bool {
        self.end.is_none() && self.renew_at.take_if(|at| *at <= now).is_some()
    }

    pub fn end_renewal(&mut self, started_at: Instant, succeeded: bool, now: Instant) {
        self.renew_at = Some(match succeeded {
            true => started_at + self.terms.period() / 3,
            false => now + self.terms.period() / 20,
        });
    }

    /// When there is next something to do: a renewal, or the news of a loss.
    pub fn next_alarm(&self) -> Option<Instant> {
        let gives_up_at = self.gives_up_at();
        let at = self.renew_at.map_or(gives_up_at, |at| at.min(gives_up_at));
        self.end.is_none().then_some(at)
    }

    /// Until when the lock stays taken, if its last hold goes now with this `delay`.
    pub fn kept_until(&self, delay: Duration, now: Instant) -> Instant {
        let delay = match self.end {
            Some(End::Lost(_)) => Duration::ZERO,
            _ => delay,
        };
        (now + delay).max(self.began_at + self.terms.min_hold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    /// A lease of 9 s, whose reply took 100 ms.
    fn open(terms: Terms, waited_ms: u64) -> (Lease, Instant) {
        let (sent_at, waited, ttl) = (Instant::now(), ms(waited_ms), ms(9000));
        let terms = Terms {
            chosen_lease: Some(ttl),
            ..terms
        };
        let opening = Opening {
            sent_at,
            waited,
            ttl,
        };
        (Lease::new(terms, opening, sent_at + ms(100)), sent_at)
    }

    #[test]
    fn it_counts_from_the_send_and_believes_no_longer_a_wait_than_it_saw() {
        for (waited_ms, safe_ms) in [(0, 8999), (60, 9059), (u64::MAX, 9099)] {
            let (lease, start) = open(Terms::default(), waited_ms);
            assert_eq!(lease.safe_until(), start + ms(safe_ms));
        }
    }

    #[test]
    fn an_ephemeral_grant_counts_only_on_its_linger() {
        let linger = Some(ms(3000));
        let (mut lease, start) = open(
            Terms {
                linger,
                ..Terms::default()
            },
            0,
        );
        assert_eq!(lease.next_alarm(), Some(start + ms(999)));
        lease.extend(start + ms(1000), ms(9000));
        assert_eq!(lease.safe_until(), start + ms(3999));
    }

    #[test]
    fn it_renews_at_each_third_one_at_a_time_and_sooner_after_a_failure() {
        let (mut lease, start) = open(Terms::default(), 0);
        let at = |count| start + ms(count);
        assert!(!lease.begin_renewal(at(2998)));
        assert!(lease.begin_renewal(at(3000)) && !lease.begin_renewal(at(3000)));
        assert_eq!(lease.next_alarm(), Some(at(8099)));
        lease.end_renewal(at(3000), false, at(4000));
        assert_eq!(lease.next_alarm(), Some(at(4450)));
        lease.end_renewal(at(4450), true, at(4500));
        assert_eq!(lease.next_alarm(), Some(at(7450)));
    }

    #[test]
    fn a_loss_comes_a_notice_early_and_is_final() {
        let (mut lease, start) = open(Terms::default(), 0);
        lease.advance(start + ms(8098));
        assert_eq!(lease.check(), Ok(()));
        lease.advance(start + ms(8099));
        lease.extend(start + ms(8000), ms(9000));
        lease.finish(End::Released);
        assert_eq!(lease.check(), Err(Loss::NotRenewed));
        assert_eq!(lease.safe_until(), start + ms(8999));
        assert_eq!(lease.next_alarm(), None);
    }

    #[test]
    fn a_maximum_hold_stops_renewals_and_leaves_the_minimum() {
        let (min_hold, max_hold) = (ms(20_000), Some(ms(5000)));
        let (mut lease, start) = open(
            Terms {
                min_hold,
                max_hold,
                ..Terms::default()
            },
            0,
        );
        let now = start + ms(5100);
        lease.advance(now);
        assert_eq!(lease.end(), Some(End::MaxHold));
        assert!(!lease.begin_renewal(now));
        assert_eq!(lease.kept_until(ms(0), now), start + ms(20_100));
        assert_eq!(lease.kept_until(ms(30_000), now), start + ms(35_100));
    }
}
