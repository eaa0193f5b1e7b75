//! The entry point.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::lock::Lock;
use super::watcher::Watcher;
use crate::error::Result;
use crate::event::Event;
use crate::io::cancel::Cancel;
use crate::io::driver::Driver;
use crate::locking::claims::Claims;
use crate::locking::grant::Grant;
use crate::locking::session::Session;
use crate::locking::terms::{LONGEST, Terms};
use crate::net::deployment::{Address, Deployment, Service};
use crate::net::node::Node;

/// A deployment's address, idle connections and watchdog. Clones share them.
///
/// At most 8 of a client's waiters for one lock wait at the server, and 128 for all locks. The others
/// queue in the client, where a later waiter of another process can overtake them.
#[derive(Clone)]
pub struct Client<D> {
    pub(crate) session: Arc<Session>,
    pub(crate) claims: Arc<Claims<Grant>>,
    api: PhantomData<D>,
}

/// [`Blocking`](crate::Blocking) or `Tokio`.
pub trait Api: Clone + HasDriver {}

pub trait HasDriver {
    fn driver() -> Arc<dyn Driver>;
}

impl<D: Api> Client<D> {
    /// For a server, any node of a cluster, or a URL of Sentinels. It connects when first used.
    ///
    /// - `redis://USER:PASSWORD@HOST:PORT/DATABASE`, or `rediss://` for [TLS](crate#tls)
    /// - `unix://USER:PASSWORD@/PATH?db=DATABASE`
    /// - `redis-sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE#NAME`, or `rediss-sentinel://`
    ///
    /// Percent-encode any `/`, `?`, `#`, `&` or `%` in the password. An unknown parameter is refused.
    pub fn open(url: impl Address) -> Result<Self> {
        Ok(Self {
            session: Session::new(D::driver(), url.deployment()?)?.into(),
            claims: Claims::new(),
            api: PhantomData,
        })
    }

    /// For a cluster, of which at least one of these nodes is up.
    pub fn cluster(urls: impl IntoIterator<Item = impl Address>) -> Result<Self> {
        let nodes = urls.into_iter().map(Node::new).collect::<Result<_>>()?;
        Self::open(Deployment {
            nodes,
            service: None,
        })
    }

    /// For the primary that Sentinels know as `service`.
    ///
    /// `primary` gives its user, password, database and TLS settings. Its host and port are unused.
    pub fn sentinel(
        sentinels: impl IntoIterator<Item = impl Address>,
        service: &str,
        primary: impl Address,
    ) -> Result<Self> {
        let nodes = sentinels
            .into_iter()
            .map(Node::new)
            .collect::<Result<_>>()?;
        let (name, primary) = (service.to_owned(), Node::new(primary)?);
        Self::open(Deployment {
            nodes,
            service: Some(Service { name, primary }),
        })
    }

    /// How long a call is sent again before it fails, unless its wait is longer. The default is 5 seconds.
    ///
    /// Raise it if a failover can take longer. A release that fails goes on in the background, for ten minutes.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        Arc::make_mut(&mut self.session).timeout = timeout.min(LONGEST);
        self
    }

    /// Each fresh owner is `LABEL:UUID`, so that `holdfast ls` says who holds a lock. The default is `HOST:PID`.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.session).label = label.into();
        self
    }

    /// Tells `hook` of waits, holds, losses and resends. It runs in the midst of the client's work,
    /// so it must be quick, and must not use the client or its guards.
    #[must_use]
    pub fn on_event(mut self, hook: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.session).hook = Some(Arc::new(hook));
        self
    }

    /// The lock on one key.
    pub fn lock(&self, key: impl AsRef<[u8]>) -> Lock<D> {
        self.lock_all([key])
    }

    /// The lock on all of these keys or none. In a cluster they must share a hash tag.
    pub fn lock_all(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Lock<D> {
        let keys = keys.into_iter().map(|key| key.as_ref().to_vec()).collect();
        Lock {
            session: Arc::clone(&self.session),
            claims: Arc::clone(&self.claims),
            terms: Terms::of(keys),
            cancel: Cancel::default(),
            api: PhantomData,
        }
    }

    /// Follows the oldest holder of `key`. Nothing is sent until the watcher is asked.
    pub fn watch(&self, key: impl AsRef<[u8]>) -> Watcher<D> {
        Watcher {
            session: Arc::clone(&self.session),
            key: key.as_ref().to_vec(),
            seen: None,
            api: PhantomData,
        }
    }
}

impl<D> fmt::Debug for Client<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
