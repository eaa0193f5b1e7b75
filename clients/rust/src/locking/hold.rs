//! One of a grant's nested holds. They are counted here, and the server sees only the last release.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::call::{Call, Purpose};
use super::grant::{End, Grant};
use super::release::Release;
use super::shutdown::LastTry;
use super::terms::{LONGEST, Mode};
use crate::error::{Error, Result};
use crate::event::EventKind;
use crate::io::driver::Task;

/// Counted in its grant from its making until its release, which dropping it begins.
pub struct Hold {
    pub grant: Arc<Grant>,
    is_released: bool,
}

impl Hold {
    /// For a hold that the grant already counts.
    pub fn new(grant: Arc<Grant>) -> Self {
        Self {
            grant,
            is_released: false,
        }
    }

    pub fn enter(grant: &Arc<Grant>, mode: Mode) -> Result<Self> {
        grant.update(|state| {
            state.check()?;
            if !state.mode.covers(mode) {
                let problem =
                    "a nested hold cannot ask for more than the grant has: release it first";
                let refusal = redis::make_extension_error("WRONGMODE".into(), Some(problem.into()));
                return Err(Error::Refused(refusal));
            }
            state.holds += 1;
            Ok(Self::new(Arc::clone(grant)))
        })
    }

    /// Takes this hold away at once, and returns the work of telling the server. If it is the
    /// last, the lock is free after `delay`.
    pub fn release(&mut self, delay: Duration) -> Task<'static, Result<()>> {
        self.is_released = true;
        let grant = Arc::clone(&self.grant);
        let (was_held, release) = grant.update(|state| {
            if state.end == Some(End::Exported) {
                return (Err(Error::invalid("the grant has been exported")), None);
            }
            let was_held = state.check().map_err(Error::Lost);
            state.holds -= 1;
            if state.holds > 0 {
                return (was_held, None);
            }
            let delay = match state.end.get_or_insert(End::Released) {
                End::Lost(_) => Duration::ZERO,
                _ => delay.min(LONGEST),
            };
            let min_hold_ends_at = grant.began_at.monotonic + grant.terms.min_hold;
            let release = Release {
                tokens: grant.tokens.clone(),
                not_before: Some(min_hold_ends_at.max(Instant::now() + delay)),
                bars: grant.may_run_late,
                _claim: state.claim.take().map(|claim| Box::new(claim) as _),
            };
            (was_held, Some(release))
        });
        let release = release.map(|release| (LastTry::new(&grant, &release), release));
        Box::pin(async move {
            let Some((last_try, release)) = release else {
                return was_held;
            };
            let Grant { session, terms, .. } = &*grant;
            let held = grant.began_at.monotonic.elapsed();
            let outcome = release
                .send(Call::new(session, terms, Purpose::Release))
                .await;
            last_try.dismiss();
            // If the release failed, closing its connection is another way to end an ephemeral grant.
            let binding = grant
                .binding
                .try_lock()
                .and_then(|mut binding| binding.drain(..).next_back());
            if let Some(connection) = binding.filter(|_| outcome.is_ok()) {
                session.router.pool.put_back(connection);
            }
            if let Err(Error::Lost(loss)) = &outcome {
                grant.report_loss(loss);
            }
            session.report(terms, EventKind::Hold { held });
            was_held.and(outcome)
        })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if !self.is_released {
            let release = self.release(Duration::ZERO);
            (self.grant.session.driver).finish(Box::pin(async { drop(release.await) }));
        }
    }
}
