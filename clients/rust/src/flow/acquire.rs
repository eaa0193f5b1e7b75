//! The ways to a hold: an acquire, or the text of an exported grant.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::attempt::Attempt;
use super::call::{CANCEL_POLL, Call};
use super::claims::{Claimed, Claims};
use super::grant::Grant;
use super::hold::Hold;
use super::session::Session;
use super::turns::Turns;
use crate::error::{Error, Result};
use crate::rules::commands::{Change, Subject};
use crate::rules::lease::{Lease, Opening};
use crate::rules::terms::Terms;
use crate::rules::ticket::Ticket;

/// How long an acquire that has failed stays for its withdrawal, which then goes on without it.
const WITHDRAWAL_PATIENCE: Duration = Duration::from_secs(1);

/// What a client's acquires know of each other.
pub struct Acquirer {
    claims: Arc<Claims<Grant>>,
    turns: Turns,
    /// The server's limit, once it has refused a default lease.
    longest_lease: Mutex<Option<Duration>>,
}

impl Acquirer {
    pub fn new() -> Self {
        let (turns, longest_lease) = Default::default();
        Self {
            claims: Arc::new(Claims::new()),
            turns,
            longest_lease,
        }
    }

    pub async fn acquire(
        &self,
        session: &Session,
        subject: Subject,
        terms: Terms,
        wait: Duration,
        cancel: Option<Arc<AtomicBool>>,
    ) -> Result<Hold> {
        terms.validate(subject.keys.len())?;
        let (subject, wait_ends_at) = (Arc::new(subject), Instant::now() + wait);
        let mut call = Call::new(session, &subject, wait);
        call.cancel = cancel;
        let claim = loop {
            match self.claims.claim(&subject)? {
                Claimed::New(claim) => break claim,
                Claimed::Held(grant) => return Hold::enter(grant, terms.mode, terms.weight).await,
                Claimed::Leaving(gone) => gone.await,
            }
        };
        let mut attempt = Attempt::new(call, claim);
        let outcome = self.contend(&mut attempt, terms, wait_ends_at).await;
        if let Some(withdrawn) = attempt.abandon() {
            let patience = match &outcome {
                Err(Error::Unreachable { .. }) => session.timeout.min(WITHDRAWAL_PATIENCE),
                _ => session.timeout,
            };
            session
                .driver
                .wait(withdrawn, Instant::now() + patience)
                .await;
        }
        still_held(outcome?)
    }

    async fn contend(
        &self,
        attempt: &mut Attempt,
        mut terms: Terms,
        ends_at: Instant,
    ) -> Result<Hold> {
        let subject = Arc::clone(&attempt.call.subject);
        // The server can find a cycle only among waits that it sees.
        let takes_turns = !terms.detect && Instant::now() < ends_at;
        let turn = takes_turns.then(|| self.turns.join(&subject.keys));
        while let Some(moved_up) = turn.as_ref().and_then(|turn| turn.obstacle()) {
            let now = Instant::now();
            if attempt.call.is_cancelled() {
                return Err(Error::Cancelled);
            } else if now >= ends_at {
                return Err(Error::Busy);
            }
            let poll_at = attempt.call.cancel.as_ref().map(|_| now + CANCEL_POLL);
            let wake_at = poll_at.into_iter().fold(ends_at, Instant::min);
            attempt.call.session.driver.wait(moved_up, wake_at).await;
        }
        terms.longest_lease = *self.longest_lease();
        loop {
            match attempt.send(&terms, ends_at).await {
                Err(error) if terms.shrink_to_fit(&error) => {
                    *self.longest_lease() = terms.longest_lease;
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn resume(&self, session: &Session, text: &str) -> Result<Hold> {
        let invalid = |problem: &str| Error::Invalid(problem.to_owned());
        let Ticket {
            lease,
            subject,
            tokens,
        } = Ticket::parse(text).ok_or_else(|| invalid("the text is not an exported grant"))?;
        let terms = Terms {
            chosen_lease: Some(lease),
            ..Terms::default()
        };
        terms.validate(subject.keys.len())?;
        let subject = Arc::new(subject);
        let claim = loop {
            match self.claims.claim(&subject)? {
                Claimed::New(claim) => break claim,
                Claimed::Held(_) => return Err(invalid("this client already has the grant")),
                Claimed::Leaving(gone) => gone.await,
            }
        };
        let answer = Call::new(session, &subject, Duration::ZERO)
            .send_fixed(&subject.change(&tokens, Change::Renew { lease }))
            .await;
        let answer = answer.map_err(Error::for_holder);
        if matches!(answer, Err(Error::Lost(_))) && tokens.len() > 1 {
            // The other keys have just been renewed, for nobody.
            let release = Change::Release {
                holds: 0,
                after: Duration::ZERO,
            };
            let mut call = Call::release(session, &subject);
            let _ = call.send_fixed(&subject.change(&tokens, release)).await;
        }
        let answer = answer?;
        let opening = Opening {
            sent_at: answer.sent_at,
            waited: Duration::ZERO,
            ttl: lease,
        };
        let lease = Lease::new(terms, opening, Instant::now());
        still_held(Hold::new(Grant::start(
            session,
            claim,
            tokens,
            lease,
            answer.node,
            None,
        )))
    }

    fn longest_lease(&self) -> MutexGuard<'_, Option<Duration>> {
        self.longest_lease.lock().expect("a copy never panics")
    }
}

/// The reply may have been so slow that nothing is left of the lease.
fn still_held(hold: Hold) -> Result<Hold> {
    hold.grant.lease().check()?;
    Ok(hold)
}
