//! How long the server is sure to hold a grant.

use std::ops::Add;
use std::time::{Duration, Instant, SystemTime};

use redis::Value;

use super::terms::Terms;

/// The server's times are whole milliseconds.
const ROUNDING: Duration = Duration::from_millis(1);

/// A time on two clocks. The monotonic one stops while the machine is suspended, and the other can step.
#[derive(Clone, Copy)]
pub struct Moment {
    pub monotonic: Instant,
    wall: SystemTime,
}

impl Moment {
    pub fn now() -> Self {
        Self {
            monotonic: Instant::now(),
            wall: SystemTime::now(),
        }
    }

    /// When it comes, by the clock that says sooner.
    pub fn instant(self) -> Instant {
        // Read in the other order than in `now`, so that the monotonic clock wins a tie.
        let (ahead, now) = (self.wall.duration_since(SystemTime::now()), Instant::now());
        let by_wall = match ahead {
            Ok(ahead) => now + ahead,
            Err(past) => now.checked_sub(past.duration()).unwrap_or(now),
        };
        by_wall.min(self.monotonic)
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, time: Duration) -> Self {
        Self {
            monotonic: self.monotonic + time,
            wall: self.wall + time,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Lease {
    pub end: Moment,
    /// How long one of the watchdog's renewals keeps the holder safe.
    pub period: Duration,
}

impl Lease {
    /// From the time left in a reply. `start` is no later than the server's own start.
    pub fn new(terms: &Terms, start: Moment, ttl_ms: u64) -> Self {
        let length = terms.safe_part(Duration::from_millis(ttl_ms));
        Self {
            end: start + length.saturating_sub(ROUNDING),
            period: length.min(terms.lease()),
        }
    }

    /// The shortest in the replies to the keys' renewals or re-entries, each with its time of sending.
    pub fn renewed(terms: &Terms, replies: &[(Value, Moment)]) -> Self {
        let leases = replies.iter().map(|(reply, sent_at)| {
            let ttl_ms = reply
                .as_sequence()
                .and_then(|fields| fields.get(2))
                .unwrap_or(reply);
            Self::new(
                terms,
                *sent_at,
                redis::from_redis_value_ref(ttl_ms).unwrap_or(0),
            )
        });
        let shortest = leases.min_by_key(|lease| lease.end.monotonic);
        shortest.expect("a grant has a key")
    }

    /// A chosen notice shrinks in step with a default lease.
    pub fn notice(&self, terms: &Terms) -> Duration {
        let shrunk = self.period.div_duration_f64(terms.safe_part(terms.lease()));
        (terms.chosen_notice).map_or(self.period / 10, |notice| notice.mul_f64(shrunk))
    }

    /// A third of the lease. With a long notice it is less, so that the lock still outlasts an outage
    /// of half the lease, as `holdfast doctor` assumes. It is never below a tenth, so a notice of over
    /// two fifths leaves less than that.
    pub fn renewal_interval(&self, terms: &Terms) -> Duration {
        let outage = self.period.mul_f64(0.55);
        let spare = self.period.saturating_sub(outage + self.notice(terms));
        spare.clamp(self.period / 10, self.period / 3)
    }

    /// When the lock counts as lost, unless it is renewed first.
    pub fn gives_up_at(&self, terms: &Terms) -> Instant {
        self.end.instant() - self.notice(terms)
    }
}
