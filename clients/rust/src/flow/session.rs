//! What all of a client's calls share.

use std::panic::{self, AssertUnwindSafe, RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::renewals::Renewals;
use super::router::{Router, Service};
use super::scheduler::Scheduler;
use crate::error::Result;
use crate::event::{Event, EventKind};
use crate::io::driver::Driver;
use crate::node::{Member, Node};
use crate::rules::commands::Subject;
use crate::rules::resends::Resends;

pub type Hook = Arc<dyn Fn(&Event) + Send + Sync>;

#[derive(Clone)]
pub struct Session {
    pub driver: Arc<dyn Driver>,
    pub router: Arc<Router>,
    pub scheduler: Arc<Scheduler>,
    pub renewals: Arc<Renewals>,
    pub timeout: Duration,
    pub hook: Option<Hook>,
}

// Only the hook is the caller's code, and its panics are caught.
impl UnwindSafe for Session {}
impl RefUnwindSafe for Session {}

impl Session {
    pub fn new(
        driver: Arc<dyn Driver>,
        seeds: Vec<Node>,
        service: Option<Service>,
    ) -> Result<Self> {
        let router = Arc::new(Router::new(Arc::clone(&driver), seeds, service)?);
        Ok(Self {
            renewals: Arc::new(Renewals::new(Arc::clone(&driver), Arc::clone(&router))),
            router,
            scheduler: Arc::new(Scheduler::new(Arc::clone(&driver))),
            driver,
            timeout: Duration::from_secs(5),
            hook: None,
        })
    }

    pub fn report(&self, Subject { keys, owner }: &Subject, kind: EventKind) {
        if let Some(hook) = &self.hook {
            // A panic here must not end the renewals of every other grant.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| hook(&Event { kind, keys, owner })));
        }
    }

    pub async fn members(&self) -> Result<Vec<Member>> {
        let mut resends = Resends::new(self.timeout, Instant::now() + self.timeout);
        loop {
            match self
                .router
                .members(resends.reply_timeout(Instant::now()))
                .await
            {
                Err(error) => {
                    self.driver
                        .sleep(resends.after(error, Instant::now())?)
                        .await
                }
                members => return members,
            }
        }
    }
}

/// Logs through `tracing`, with a subject's first key and owner escaped.
macro_rules! log {
    ($level:ident, $subject:expr, $($message:tt)+) => {
        tracing::$level!(
            key = %$subject.keys[0].escape_ascii(),
            owner = %$subject.owner.escape_ascii(),
            $($message)+
        )
    };
}
pub(crate) use log;
