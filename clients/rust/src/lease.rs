//! What a holder knows of its lease. It does no I/O, so a silent server cannot delay bad news.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::Loss;

pub(crate) struct Lease {
    notice: Duration,
    state: Mutex<State>,
    ended: Condvar,
}

struct State {
    safe_until: Instant,
    end: Option<End>,
}

#[derive(Clone, Copy)]
pub(crate) enum End {
    Released,
    Lost(Loss),
}

impl Lease {
    pub fn new(safe_until: Instant, notice: Duration) -> Self {
        let end = None;
        Self {
            notice,
            state: Mutex::new(State { safe_until, end }),
            ended: Condvar::new(),
        }
    }

    pub fn safe_until(&self) -> Instant {
        self.state().safe_until
    }

    /// When the lock counts as lost, unless it is renewed first.
    pub fn gives_up_at(&self) -> Instant {
        self.safe_until() - self.notice
    }

    pub fn check(&self) -> Result<(), Loss> {
        match self.state().end {
            None => Ok(()),
            Some(End::Lost(loss)) => Err(loss),
            Some(End::Released) => Err(Loss::NotHeld),
        }
    }

    /// A renewal that comes too late revives nothing: the holder may have been told already.
    pub fn extend(&self, safe_until: Instant) {
        let mut state = self.state();
        if state.end.is_none() {
            state.safe_until = state.safe_until.max(safe_until);
        }
    }

    /// The first end stands.
    pub fn end(&self, end: End) {
        self.state().end.get_or_insert(end);
        self.ended.notify_all();
    }

    /// Blocks until the lease ends, or at most until `limit`.
    pub fn wait_for_end(&self, limit: Option<Instant>) -> Option<End> {
        loop {
            let state = self.state();
            let now = Instant::now();
            if state.end.is_some() || limit.is_some_and(|limit| now >= limit) {
                return state.end;
            }
            let gives_up_at = state.safe_until - self.notice;
            let wake_at = limit.map_or(gives_up_at, |limit| limit.min(gives_up_at));
            drop(self.ended.wait_timeout(state, wake_at - now));
        }
    }

    /// Every look at the state reads the clock first.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().expect("a lease never panics");
        if Instant::now() + self.notice >= state.safe_until {
            state.end.get_or_insert(End::Lost(Loss::NotRenewed));
        }
        state
    }
}
