//! A few workers, which carry out the renewals that are due.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use redis::Cmd;

use super::router::Router;
use crate::io::driver::{Driver, Task};
use crate::rules::commands::batch_len;
use crate::rules::lanes::Lanes;

/// A grant whose renewal is due.
pub trait Due: Send + Sync {
    /// The renewal, if it is one command that can share a connection with other grants'.
    fn plain_renewal(&self) -> Option<PlainRenewal>;

    fn renewed(self: Arc<Self>, sent_at: Instant, lease: Duration);

    /// Renews with a call of its own, which deals with redirections, resends and losses.
    fn renew_alone(self: Arc<Self>) -> Task<'static>;
}

pub struct PlainRenewal {
    pub key: Vec<u8>,
    pub command: Cmd,
    pub lease: Duration,
    pub reply_timeout: Duration,
}

pub struct Renewals {
    driver: Arc<dyn Driver>,
    router: Arc<Router>,
    lanes: Mutex<Lanes<Arc<dyn Due>>>,
}

impl Renewals {
    pub fn new(driver: Arc<dyn Driver>, router: Arc<Router>) -> Self {
        let lanes = Mutex::new(Lanes::new());
        Self {
            driver,
            router,
            lanes,
        }
    }

    pub fn add(self: &Arc<Self>, server: String, grant: Arc<dyn Due>) {
        if self.lanes().push(&server, grant) {
            self.driver.spawn(Box::pin(Arc::clone(self).work(server)));
        }
    }

    async fn work(self: Arc<Self>, server: String) {
        let next = || self.lanes().next(&server);
        while let Some(grants) = next() {
            let (mut together, mut alone) = (Vec::new(), Vec::new());
            for grant in &grants {
                match grant.plain_renewal().filter(|_| grants.len() > 1) {
                    Some(renewal) => together.push((grant, renewal)),
                    None => alone.push(grant),
                }
            }
            let commands = Vec::from_iter(together.iter().map(|(_, it)| it.command.clone()));
            let size = batch_len(&commands);
            for (batch, commands) in together.chunks(size).zip(commands.chunks(size)) {
                let sent_at = Instant::now();
                let renewed = self.send(&batch[0].1, commands).await.unwrap_or_default();
                for (index, (grant, renewal)) in batch.iter().enumerate() {
                    match renewed.get(index) {
                        Some(true) => Arc::clone(grant).renewed(sent_at, renewal.lease),
                        _ => alone.push(grant),
                    }
                }
            }
            for grant in alone {
                Arc::clone(grant).renew_alone().await;
            }
        }
    }

    /// Tries once, and tells which of the commands succeeded.
    async fn send(&self, first: &PlainRenewal, commands: &[Cmd]) -> Option<Vec<bool>> {
        let timeout = first.reply_timeout;
        let mut link = self.router.link_for(&first.key, timeout).await.ok()?;
        let sent = link.send(commands, false, timeout);
        if sent.is_ok()
            && let Ok(Some(replies)) = link.receive(Instant::now() + timeout).await
        {
            self.router.put_back(link);
            return Some(replies.iter().map(Result::is_ok).collect());
        }
        self.router.distrust(&link.node);
        None
    }

    fn lanes(&self) -> MutexGuard<'_, Lanes<Arc<dyn Due>>> {
        self.lanes.lock().expect("the lanes never panic")
    }
}
