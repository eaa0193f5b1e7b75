//! What all of a client's calls share.

use std::panic::{self, AssertUnwindSafe, RefUnwindSafe, UnwindSafe};
use std::process;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use event_listener::Event as Signal;

use super::queue::WaitQueue;
use super::terms::Terms;
use super::watchdog::Watchdog;
use super::workers::Workers;
use crate::error::Result;
use crate::event::{Event, EventKind};
use crate::io::driver::{Driver, Task};
use crate::net::deployment::Deployment;
use crate::net::router::Router;

/// It is above the server's half second for confirming, and below the two seconds for which a
/// waiter's place survives.
const USUAL_PATIENCE: Duration = Duration::from_millis(1500);

pub type Hook = Arc<dyn Fn(&Event) + Send + Sync>;

#[derive(Clone)]
pub struct Session {
    pub driver: Arc<dyn Driver>,
    pub router: Arc<Router>,
    pub watchdog: Arc<Watchdog>,
    pub renewals: Arc<Workers>,
    pub releases: Arc<Workers>,
    /// Limits the waiters that are at the server for the same keys.
    pub key_queue: Arc<WaitQueue>,
    /// Limits the connections that wait.
    pub wait_queue: Arc<WaitQueue>,
    /// Limits each server's other connections, apart from those of renewals.
    pub call_queue: Arc<WaitQueue>,
    /// Set once a release has failed at shutdown, so that a silent server delays that only once.
    pub last_try_has_failed: Arc<AtomicBool>,
    pub timeout: Duration,
    pub label: String,
    pub hook: Option<Hook>,
}

// Only the hook is the caller's code, and its panics are caught.
impl UnwindSafe for Session {}
impl RefUnwindSafe for Session {}

/// `HOST:PID`, the default [label](crate::generic::Client::label).
pub fn host_label() -> String {
    let host = hostname::get().unwrap_or_default();
    format!("{}:{}", host.display(), process::id())
}

impl Session {
    pub fn new(driver: Arc<dyn Driver>, deployment: Deployment) -> Result<Self> {
        Ok(Self {
            router: Arc::new(Router::new(Arc::clone(&driver), deployment)?),
            driver,
            watchdog: Arc::default(),
            renewals: Arc::default(),
            releases: Arc::default(),
            key_queue: WaitQueue::new(8).into(),
            wait_queue: WaitQueue::new(128).into(),
            call_queue: WaitQueue::new(64).into(),
            last_try_has_failed: Arc::default(),
            timeout: Duration::from_secs(5),
            label: host_label(),
            hook: None,
        })
    }

    /// How long a reply may be overdue before its connection counts as silent.
    pub fn patience(&self) -> Duration {
        let least = Duration::from_millis(100);
        self.timeout
            .clamp(least, USUAL_PATIENCE)
            .max(self.timeout / 4)
    }

    pub async fn sleep(&self, time: Duration) {
        (self
            .driver
            .wait(Signal::new().listen(), Instant::now() + time))
        .await;
    }

    pub fn in_background(&self, workers: &Arc<Workers>, terms: &Terms, task: Task<'static>) {
        let server = self.router.known_primary(&terms.keys[0]);
        workers.run(&*self.driver, format!("{server:?}"), task);
    }

    pub fn report(&self, Terms { keys, owner, .. }: &Terms, kind: EventKind) {
        if let Some(hook) = &self.hook {
            // A panic here must not end the renewals of every other grant.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| hook(&Event { kind, keys, owner })));
        }
    }
}

/// Logs through `tracing`, with the first key and the owner escaped.
macro_rules! log {
    ($level:ident, $terms:expr, $cause:expr, $message:literal) => {
        tracing::$level!(
            key = %$terms.keys[0].escape_ascii(),
            owner = %$terms.owner.escape_ascii(),
            error = $cause.to_string(),
            $message
        )
    };
}
pub(crate) use log;
