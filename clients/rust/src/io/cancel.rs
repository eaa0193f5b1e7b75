//! The flag with which another thread ends a wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// Setting a flag wakes nobody, so a waiter looks at it this often.
const POLL: Duration = Duration::from_millis(50);

/// The default never cancels.
#[derive(Clone, Default)]
pub struct Cancel(pub Option<Arc<AtomicBool>>);

impl Cancel {
    pub fn check(&self) -> Result<()> {
        match &self.0 {
            Some(flag) if flag.load(Ordering::SeqCst) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// When a wait that lasts `until` must next wake.
    pub fn next_look(&self, until: Instant) -> Instant {
        match self.0 {
            Some(_) => until.min(Instant::now() + POLL),
            None => until,
        }
    }
}
