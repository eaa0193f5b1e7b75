//! The entry point.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, process};

use redis::IntoConnectionInfo;

use super::guard::Guard;
use super::lock::Lock;
use super::watcher::Watcher;
use crate::error::Result;
use crate::event::Event;
use crate::flow::acquire::Acquirer;
use crate::flow::holders::Watch;
use crate::flow::router::Service;
use crate::flow::session::Session;
use crate::io::driver::Driver;
use crate::node::Node;
use crate::rules::terms::LONGEST;

/// A deployment's address, idle connections and scheduler. Clones share them.
#[derive(Clone)]
pub struct Client<D> {
    pub(crate) session: Session,
    acquirer: Arc<Acquirer>,
    label: Option<Arc<str>>,
    driver: PhantomData<D>,
}

/// `HOST:PID`, the usual [label](Client::label).
pub fn host_label() -> String {
    let host = hostname::get().unwrap_or_default();
    format!("{}:{}", host.display(), process::id())
}

/// [`Blocking`](crate::Blocking) or `Tokio`.
pub trait Api: Clone + Defaults {}

pub trait Defaults {
    fn driver() -> Arc<dyn Driver>;
    fn label() -> Option<String>;
}

impl<D: Api> Client<D> {
    /// For a single server, or any node of a cluster. It connects when first used.
    pub fn open(url: impl IntoConnectionInfo) -> Result<Self> {
        Self::cluster([url])
    }

    /// For a cluster, of which at least one of these nodes is up.
    pub fn cluster(urls: impl IntoIterator<Item = impl IntoConnectionInfo>) -> Result<Self> {
        Self::new(urls, None)
    }

    /// For the primary that Sentinels know as `service`.
    ///
    /// `primary` gives its user, password, database and TLS settings. Its host and port are unused.
    pub fn sentinel(
        sentinels: impl IntoIterator<Item = impl IntoConnectionInfo>,
        service: &str,
        primary: impl IntoConnectionInfo,
    ) -> Result<Self> {
        let service = Service::new(service, primary)?;
        Self::new(sentinels, Some(service))
    }

    fn new(
        urls: impl IntoIterator<Item = impl IntoConnectionInfo>,
        service: Option<Service>,
    ) -> Result<Self> {
        let seeds = urls.into_iter().map(Node::new).collect::<Result<_>>()?;
        Ok(Self {
            session: Session::new(D::driver(), seeds, service)?,
            acquirer: Arc::new(Acquirer::new()),
            label: D::label().map(Arc::from),
            driver: PhantomData,
        })
    }

    /// How long a call is sent again, beyond any wait, before it fails. The default is 5 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.session.timeout = timeout.min(LONGEST);
        self
    }

    /// Makes each fresh owner `LABEL:UUID`, so that `holdfast ls` says who holds a lock.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into().into());
        self
    }

    /// Tells `hook` of waits, holds, losses and resends. It runs in the midst of the client's work,
    /// so it must be quick, and must not use the client or its guards.
    #[must_use]
    pub fn on_event(mut self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.session.hook = Some(Arc::new(hook));
        self
    }

    /// The lock on one key.
    pub fn lock(&self, key: impl AsRef<[u8]>) -> Lock<D> {
        self.lock_all([key])
    }

    /// The lock on all of these keys or none. In a cluster they must share a hash tag.
    pub fn lock_all(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Lock<D> {
        let keys = keys.into_iter().map(|key| key.as_ref().to_vec()).collect();
        Lock::new(
            self.session.clone(),
            Arc::clone(&self.acquirer),
            self.label.clone(),
            keys,
        )
    }

    /// Follows the oldest holder of `key`. Nothing is sent until the watcher is asked.
    pub fn watch(&self, key: impl AsRef<[u8]>) -> Watcher<D> {
        Watcher(Watch::new(&self.session, key.as_ref()), PhantomData)
    }

    pub(crate) async fn take_over(&self, text: &str) -> Result<Guard<D>> {
        self.acquirer
            .resume(&self.session, text)
            .await
            .map(Guard::new)
    }
}

impl<D> fmt::Debug for Client<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
