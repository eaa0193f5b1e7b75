//! One hold of a grant, and the counting of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::call::Call;
use super::grant::Grant;
use crate::error::{Error, Loss, Result};
use crate::event::EventKind;
use crate::rules::commands::{Change, Subject};
use crate::rules::lease::{End, Lease};
use crate::rules::terms::{LONGEST, Mode};
use crate::rules::ticket::Ticket;

/// Counted in its grant from its making until its release, which dropping it begins.
pub struct Hold {
    pub grant: Arc<Grant>,
    released: bool,
}

impl Hold {
    /// For a hold that the grant already counts.
    pub fn new(grant: Arc<Grant>) -> Self {
        Self {
            grant,
            released: false,
        }
    }

    pub async fn enter(grant: Arc<Grant>, mode: Mode, weight: Option<u32>) -> Result<Self> {
        grant.update(|state, _| state.lease.check().map(|()| state.holds += 1))?;
        let mut hold = Self::new(Arc::clone(&grant));
        let counting = grant.counting.lock().await;
        let holds = grant.update(|state, _| state.holds);
        let enter = |lease| {
            grant.send_within_lease(Change::Enter {
                lease,
                holds,
                mode,
                weight,
            })
        };
        let outcome = grant.with_lease(enter).await;
        drop(counting);
        // The next release corrects a count that is too high, so only the last hold must send one.
        hold.released = outcome.is_err()
            && grant.update(|state, _| {
                let is_nested = state.holds > 1;
                state.holds -= u32::from(is_nested);
                is_nested
            });
        outcome.map(|()| hold)
    }

    /// Stops looking after the grant, and releases nothing.
    pub fn export(&self) -> Result<String> {
        let lease = self.grant.update(|state, _| {
            state.lease.check()?;
            let terms = state.lease.terms();
            if state.holds > 1 || terms.linger.is_some() {
                let problem = "only a grant that has one hold and is not ephemeral can be exported";
                return Err(Error::Invalid(problem.to_owned()));
            }
            state.lease.finish(End::Exported);
            state.claim = None;
            Ok(terms.lease())
        })?;
        let (subject, tokens) = (
            Subject::clone(&self.grant.subject),
            self.grant.tokens.clone(),
        );
        Ok(Ticket {
            lease,
            subject,
            tokens,
        }
        .to_text())
    }

    /// Takes this hold away at once, and returns the work of telling the server. If it is the
    /// last, the lock is free after `delay`.
    pub fn release(&mut self, delay: Duration) -> impl Future<Output = Result<()>> + use<> {
        self.released = true;
        let grant = Arc::clone(&self.grant);
        let (lease, last) = grant.update(|state, now| {
            let lease = state.lease;
            state.holds -= 1;
            if state.holds > 0 {
                return (lease, None);
            }
            state.lease.finish(End::Released);
            let claim = state.claim.take().inspect(|claim| claim.begin_leaving());
            (
                lease,
                Some((claim, lease.kept_until(delay.min(LONGEST), now))),
            )
        });
        async move {
            let outcome = match last {
                _ if lease.end() == Some(End::Exported) => {
                    return Err(Error::Invalid("the grant has been exported".to_owned()));
                }
                Some((_claim, kept_until)) => release_last(&grant, lease, kept_until).await,
                None => release_nested(&grant).await,
            };
            lease.check()?;
            outcome
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if !self.released {
            let release = self.release(Duration::ZERO);
            // Renewals have stopped, so the lease frees what this cannot.
            (self.grant.session.driver).finish(Box::pin(async { drop(release.await) }));
        }
    }
}

async fn release_nested(grant: &Grant) -> Result<()> {
    let _counting = grant.counting.lock().await;
    let (holds, after) = (grant.update(|state, _| state.holds), Duration::ZERO);
    if holds == 0 {
        // The last release has overtaken this one.
        return Ok(());
    }
    let commands = (grant.subject).change(&grant.tokens, Change::Release { holds, after });
    let mut call = Call::release(&grant.session, &grant.subject);
    grant.note_loss(call.send_fixed(&commands).await).map(drop)
}

async fn release_last(grant: &Grant, lease: Lease, kept_until: Instant) -> Result<()> {
    let Grant {
        session, subject, ..
    } = grant;
    let held = lease.began_at().elapsed();
    let counting = grant.counting.lock().await;
    let mut call = Call::release(session, subject);
    call.checks_link = true;
    let request = |_| {
        let after = kept_until.saturating_duration_since(Instant::now());
        Ok((subject.change(&grant.tokens, Change::Release { holds: 0, after })).into())
    };
    let outcome = match call.send(request).await.map_err(Error::for_holder) {
        // Most likely an earlier attempt, which was not answered or not confirmed, has freed it.
        Err(Error::Lost(_)) if call.in_doubt => Ok(()),
        outcome => outcome.map(drop),
    };
    drop(counting);
    // If the release failed, closing this connection is another way to end the grant.
    let bound_link = grant.bound_link.try_lock().and_then(|mut link| link.take());
    if let Some(link) = bound_link.filter(|_| outcome.is_ok()) {
        session.router.put_back(link);
    }
    if let Err(Error::Lost(_)) = outcome {
        grant.report_loss(Loss::NotHeld, End::Released);
    }
    session.report(subject, EventKind::Hold { held });
    outcome
}
