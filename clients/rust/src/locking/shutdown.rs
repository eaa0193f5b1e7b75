//! A release that its runtime does not live to finish.
//!
//! A guard that is dropped as `main` returns leaves its release to a task, and tokio drops every
//! task as it shuts down. The lock would then stay taken for its whole lease.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::call::{Call, Purpose};
use super::grant::Grant;
use super::release::Release;
use super::session::log;
use crate::error::Result;

/// Dropping it sends the release once, and blocks for that, unless it has been dismissed.
pub struct LastTry {
    grant: Option<Arc<Grant>>,
    not_before: Option<Instant>,
}

impl LastTry {
    pub fn new(grant: &Arc<Grant>, release: &Release) -> Self {
        Self {
            grant: Some(Arc::clone(grant)),
            not_before: release.not_before,
        }
    }

    pub fn dismiss(mut self) {
        self.grant = None;
    }

    fn send(&self, grant: &Grant) -> Result<()> {
        let Grant { session, terms, .. } = grant;
        let Some(node) = session.router.known_primary(&terms.keys[0]) else {
            return Ok(());
        };
        let release = Release {
            tokens: grant.tokens.clone(),
            not_before: self.not_before,
            bars: grant.may_run_late,
            _claim: None,
        };
        let call = Call::new(session, terms, Purpose::Release);
        let mut connection = node.connect(call.patience)?;
        for key in 0..terms.keys.len() {
            let reply = release.command(&call, key).exec(&mut connection);
            match reply.map_err(|error| node.error(error)) {
                Err(error) if error.loss().is_none() => return Err(error),
                // The key is free, perhaps by a request that the task had already sent.
                _ => {}
            }
        }
        Ok(())
    }
}

impl Drop for LastTry {
    fn drop(&mut self) {
        let Some(grant) = self.grant.take() else {
            return;
        };
        let has_failed = &grant.session.last_try_has_failed;
        if !has_failed.load(Ordering::Relaxed)
            && let Err(error) = self.send(&grant)
        {
            has_failed.store(true, Ordering::Relaxed);
            log!(warn, grant.terms, error, "gave up releasing at shutdown");
        }
    }
}
