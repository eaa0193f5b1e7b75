//! When a call is sent again, and when it fails.

use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// A socket refuses a timeout of zero.
const MIN_TIMEOUT: Duration = Duration::from_millis(2);
/// Far below the 2 seconds for which the server keeps an absent waiter's place.
const MAX_PAUSE: Duration = Duration::from_millis(100);

pub struct Resends {
    timeout: Duration,
    give_up_at: Instant,
    pause: Duration,
    earlier: Option<Error>,
}

impl Resends {
    pub fn new(timeout: Duration, give_up_at: Instant) -> Self {
        Self {
            timeout,
            give_up_at,
            pause: Duration::from_millis(1),
            earlier: None,
        }
    }

    /// How long to wait for a reply that should come at once. It is half of the call's timeout, so
    /// that there is time to try another server after a silent one.
    pub fn reply_timeout(&self, now: Instant) -> Duration {
        let left = self.give_up_at.saturating_duration_since(now);
        (self.timeout / 2).min(left).max(MIN_TIMEOUT)
    }

    /// The pause before the next attempt, or else the error with which the call ends.
    pub fn after(&mut self, error: Error, now: Instant) -> Result<Duration> {
        if !error.may_pass() {
            return Err(error);
        }
        let pause = self.pause;
        if now + pause >= self.give_up_at {
            // The last attempt was cut short, so the one before it knows the cause better.
            return Err(self.earlier.take().unwrap_or(error));
        }
        (self.earlier, self.pause) = (Some(error), MAX_PAUSE.min(pause * 2));
        Ok(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn unreachable(cause: &str) -> Error {
        let (address, cause) = (String::new(), cause.to_owned());
        Error::Unreachable { address, cause }
    }

    #[test]
    fn a_call_is_resent_to_the_end_of_its_wait_and_names_the_last_whole_attempt() {
        let start = Instant::now();
        let mut resends = Resends::new(4 * SECOND, start + 30 * SECOND);
        for second in 0..30 {
            let pause = resends.after(unreachable("refused"), start + second * SECOND);
            assert!(pause.unwrap() <= MAX_PAUSE);
        }
        assert_eq!(resends.reply_timeout(start), 2 * SECOND);
        assert_eq!(resends.reply_timeout(start + 29 * SECOND), SECOND);
        let end = resends.after(unreachable("cut short"), start + 30 * SECOND);
        assert!(end.unwrap_err().to_string().ends_with("refused"));
    }

    #[test]
    fn a_refusal_ends_a_call_at_once() {
        let start = Instant::now();
        let mut resends = Resends::new(SECOND, start + 30 * SECOND);
        assert!(matches!(
            resends.after(Error::Busy, start),
            Err(Error::Busy)
        ));
    }
}
