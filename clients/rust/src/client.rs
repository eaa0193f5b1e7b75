//! The entry point.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, slice};

use redis::{Cmd, FromRedisValue, IntoConnectionInfo};

use crate::call::{Call, retry};
use crate::claims::Claims;
use crate::lock::LONGEST;
use crate::node::Member;
use crate::router::{Router, Service};
use crate::{Lock, Node, Result};

/// A deployment's address and idle connections. Clones share them, and threads can share a clone.
#[derive(Clone)]
pub struct Client {
    pub(crate) router: Arc<Router>,
    pub(crate) claims: Arc<Claims>,
    pub(crate) timeout: Duration,
}

impl Client {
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
        let service = Service {
            name: service.to_owned(),
            template: Node::new(primary)?,
        };
        Self::new(sentinels, Some(service))
    }

    fn new(
        urls: impl IntoIterator<Item = impl IntoConnectionInfo>,
        service: Option<Service>,
    ) -> Result<Self> {
        let contacts = urls.into_iter().map(Node::new).collect::<Result<_>>()?;
        Ok(Self {
            router: Arc::new(Router::new(contacts, service)?),
            claims: Arc::default(),
            timeout: Duration::from_secs(5),
        })
    }

    /// How long a call is sent again, beyond any wait, before it fails. The default is 5 seconds.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(LONGEST);
        self
    }

    /// The lock on one key.
    pub fn lock(&self, key: impl AsRef<[u8]>) -> Lock {
        self.lock_all([key])
    }

    /// The lock on all of these keys or none. In a cluster they must share a hash tag.
    pub fn lock_all(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Lock {
        let keys = keys.into_iter().map(|key| key.as_ref().to_vec());
        Lock::new(self.clone(), keys.collect())
    }

    /// Sends any command that is safe to repeat to the primary of `key`, and tells which that was.
    pub fn query<T: FromRedisValue>(&self, key: &[u8], command: &Cmd) -> Result<(T, Node)> {
        let mut answer = self.call(key).send_fixed(slice::from_ref(command))?;
        Ok((answer.replies.remove(0), answer.node))
    }

    /// Every server: a cluster's members, or else the primary and the replicas that follow it.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.members()?.into_iter().map(|m| m.node).collect())
    }

    /// The servers among which the keys are spread.
    pub fn primaries(&self) -> Result<Vec<Node>> {
        let primaries = self.members()?.into_iter().filter(|m| m.has_keys);
        Ok(primaries.map(|member| member.node).collect())
    }

    fn members(&self) -> Result<Vec<Member>> {
        retry(Instant::now() + self.timeout, || {
            self.router.members(self.timeout / 2)
        })
    }

    pub(crate) fn call<'a>(&'a self, key: &'a [u8]) -> Call<'a> {
        let give_up_at = Instant::now() + self.timeout;
        Call::new(&self.router, key, self.timeout, give_up_at)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
