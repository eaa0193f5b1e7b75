//! How a lock is to be taken and held.

use std::time::Duration;

use crate::error::{Error, Result};

/// The longest lease, wait and linger that the server takes.
pub const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);
const DEFAULT_LEASE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default)]
pub enum Mode {
    #[default]
    Exclusive,
    Shared,
    Semaphore(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    pub mode: Mode,
    pub weight: Option<u32>,
    pub chosen_lease: Option<Duration>,
    /// The server's limit, once it has refused the default lease.
    pub longest_lease: Option<Duration>,
    pub chosen_notice: Option<Duration>,
    pub linger: Option<Duration>,
    pub without_watchdog: bool,
    pub detect: bool,
    pub min_hold: Duration,
    pub max_hold: Option<Duration>,
}

impl Terms {
    pub fn lease(&self) -> Duration {
        let default = DEFAULT_LEASE.min(self.longest_lease.unwrap_or(LONGEST));
        self.chosen_lease.unwrap_or(default)
    }

    /// The part of `ttl` that the holder can count on, given that its connection may close.
    pub fn safe_part(&self, ttl: Duration) -> Duration {
        let linger = self.linger.filter(|linger| !linger.is_zero());
        linger.map_or(ttl, |linger| ttl.min(linger))
    }

    /// How long one renewal keeps the holder safe.
    pub fn period(&self) -> Duration {
        self.safe_part(self.lease())
    }

    /// A chosen notice shrinks in step with a default lease.
    pub fn notice(&self) -> Duration {
        let asked = self.safe_part(self.chosen_lease.unwrap_or(DEFAULT_LEASE));
        match self.chosen_notice {
            Some(notice) if self.period() < asked => {
                (notice.min(LONGEST)).mul_f64(self.period().div_duration_f64(asked))
            }
            Some(notice) => notice,
            None => self.period() / 10,
        }
    }

    /// Shrinks a default lease if `error` refuses its length, and tells whether it did.
    pub fn shrink_to_fit(&mut self, error: &Error) -> bool {
        let longest = error.longest_lease();
        let helps = self.chosen_lease.is_none() && longest.is_some_and(|it| it < self.lease());
        if helps {
            self.longest_lease = longest;
        }
        helps
    }

    pub fn validate(&self, key_count: usize) -> Result<()> {
        let is_semaphore = matches!(self.mode, Mode::Semaphore(_));
        let problem = if key_count == 0 {
            "a lock needs at least one key"
        } else if key_count > 1 && is_semaphore {
            "a semaphore has one key"
        } else if self.weight.is_some() && !is_semaphore {
            "only a semaphore takes a weight"
        } else if !(Duration::from_millis(1)..=LONGEST).contains(&self.lease()) {
            "the lease must be from 1 ms to 366 days"
        } else if self.notice() > self.period() / 2 {
            "the notice must be at most half of the lease, and of any linger"
        } else if self.min_hold > LONGEST {
            "the minimum hold must be at most 366 days"
        } else if self.max_hold.is_some_and(|hold| hold.is_zero()) {
            "the maximum hold must be more than 0"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(longest_ms: u32) -> Error {
        let reply = format!("-ERR lease-ms must be at most {longest_ms}, the value of it\r\n");
        let reply = redis::parse_redis_value(reply.as_bytes()).unwrap();
        Error::Refused(reply.extract_error().unwrap_err())
    }

    #[test]
    fn a_default_lease_shrinks_once_and_takes_its_notice_along() {
        let chosen_notice = Some(Duration::from_secs(20));
        let mut terms = Terms {
            chosen_notice,
            ..Terms::default()
        };
        assert!(terms.shrink_to_fit(&refusal(15_000)));
        assert_eq!((terms.lease().as_secs(), terms.notice().as_secs()), (15, 5));
        assert!(!terms.shrink_to_fit(&refusal(15_000)));
        assert!(!terms.shrink_to_fit(&Error::Busy));
    }

    #[test]
    fn a_chosen_lease_never_changes() {
        let chosen_lease = Some(DEFAULT_LEASE);
        let mut terms = Terms {
            chosen_lease,
            ..Terms::default()
        };
        assert!(!terms.shrink_to_fit(&refusal(15_000)));
        assert_eq!(terms.lease(), DEFAULT_LEASE);
    }
}
