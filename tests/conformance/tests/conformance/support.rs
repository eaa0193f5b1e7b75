//! Steps that many scenarios share.

use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, thread};

pub use holdfast_conformance::Failure::{Busy, Cancelled, Lost, Refused, Unavailable, Unsupported};
pub use holdfast_conformance::{Acquire, Connect, EventKind, Micros, Order, Pending, Reply, now};
use holdfast_conformance::{Driver, Event};
pub use holdfast_testkit::{Connection, Loss, Proxy, Server, wait_for, wait_until};
use holdfast_testkit::{SentinelGroup, wait_for_members};

pub const LONG: i64 = 600_000;
pub const SHORT_LEASE: i64 = 3_000;
pub const MS: Micros = 1000;

/// One process with one client.
pub struct Client(Driver);

impl Deref for Client {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        &self.0
    }
}

/// A client of these servers that resends for as long as a busy machine may need.
pub fn options(urls: impl IntoIterator<Item = String>) -> Connect {
    Connect {
        urls: urls.into_iter().collect(),
        retry_ms: 20_000,
        ..Connect::default()
    }
}

/// A client may give one attempt a share of this time, so less of it shortens a silence.
pub fn resending_for(retry_ms: i64, mut options: Connect) -> Connect {
    options.retry_ms = retry_ms;
    options
}

pub fn sentinel_options(urls: impl IntoIterator<Item = String>) -> Connect {
    Connect {
        service: Some(SentinelGroup::SERVICE.into()),
        ..options(urls)
    }
}

pub fn cluster_options(url: String) -> Connect {
    Connect {
        cluster: Some(true),
        ..options([url])
    }
}

impl Client {
    pub fn start(environment: &[(&str, PathBuf)]) -> Self {
        let command = env::var("HOLDFAST_DRIVER").expect("HOLDFAST_DRIVER names a driver");
        Self(Driver::start_with(&command, environment))
    }

    pub fn unconnected() -> Self {
        Self::start(&[])
    }

    #[track_caller]
    pub fn with(options: Connect) -> Self {
        let client = Self::unconnected();
        client.call(Order::Connect(options)).ok();
        client
    }

    #[track_caller]
    pub fn of(url: String) -> Self {
        Self::with(options([url]))
    }

    /// For a scenario in which a call must give up.
    #[track_caller]
    pub fn impatient(url: String) -> Self {
        Self::with(resending_for(1500, options([url])))
    }

    /// What came of connecting and then acquiring, either of which may fail.
    pub fn try_once(options: Connect, request: Acquire) -> Reply {
        let client = Self::unconnected();
        let connected = client.call(Order::Connect(options));
        match connected.error {
            Some(_) => connected,
            None => client.call(request),
        }
    }

    /// Takes a lock that must be granted.
    #[track_caller]
    pub fn hold(&self, request: Acquire) -> Reply {
        self.call(request).ok()
    }

    #[track_caller]
    pub fn release(&self, grant: &str) -> Reply {
        self.call(Order::Release { grant })
    }

    #[track_caller]
    pub fn renew(&self, grant: &str, lease_ms: i64) -> Reply {
        self.call(Order::Renew { grant, lease_ms })
    }

    #[track_caller]
    pub fn reenter(&self, grant: &str, hold: &str, shared: bool) -> Reply {
        self.call(Order::Reenter {
            grant,
            hold,
            shared,
        })
    }

    #[track_caller]
    pub fn status(&self, grant: &str) -> Reply {
        self.call(Order::Status { grant }).ok()
    }

    #[track_caller]
    pub fn await_loss(&self, grant: &str) -> Reply {
        self.call(Order::AwaitLoss { grant }).ok()
    }

    #[track_caller]
    pub fn cancel(&self, waiting: Pending) -> Reply {
        self.call(Order::Cancel { order: waiting.id }).ok();
        waiting.reply()
    }

    /// Waits until the client has moved the end of its grant on, by itself.
    #[track_caller]
    pub fn await_renewal(&self, grant: &str) {
        let before = self.status(grant).until_us;
        wait_until("the grant is renewed", || {
            let status = self.status(grant);
            assert!(!status.lost, "{grant} is lost");
            status.until_us > before + 100 * MS
        });
    }

    /// Waits until the client has sent a request for this key again, after this error.
    #[track_caller]
    pub fn await_resend(&self, key: &str, cause: &str) {
        wait_until(&format!("{key} is resent after {cause}"), || {
            let wanted = |it: &Event| it.keys == [key] && it.cause.as_deref() == Some(cause);
            !self.take_events(wanted).is_empty()
        });
    }
}

/// A server, a connection to it, and a client of it.
pub fn start() -> (Server, Connection, Client) {
    start_with("")
}

pub fn start_with(config: &str) -> (Server, Connection, Client) {
    let server = Server::builder().config(config).start();
    let (connection, client) = (server.connect(), Client::of(server.url()));
    (server, connection, client)
}

/// The same, with a proxy between the client and the server.
pub fn start_with_proxy() -> (Server, Connection, Proxy, Client) {
    let server = Server::start();
    let (connection, proxy) = (server.connect(), Proxy::start(server.port()));
    let client = Client::of(proxy.url());
    (server, connection, proxy, client)
}

/// A primary, and a replica that follows it through a proxy.
pub fn start_pair() -> (Server, Proxy, Server) {
    let primary = Server::start();
    let link = Proxy::start(primary.port());
    let follow = format!("replicaof 127.0.0.1 {}", link.port());
    let replica = Server::builder().config(follow).start();
    wait_for_members(&primary, 2);
    (primary, link, replica)
}

/// One try for one key, whose grant is named after it.
pub fn lock(key: &str) -> Acquire {
    Acquire {
        grant: key.into(),
        keys: vec![key.into()],
        lease_ms: Some(LONG),
        ..Acquire::default()
    }
}

/// `request`, after a change.
pub fn but(mut request: Acquire, change: impl FnOnce(&mut Acquire)) -> Acquire {
    change(&mut request);
    request
}

pub fn lock_for(key: &str, lease_ms: i64) -> Acquire {
    but(lock(key), |it| it.lease_ms = Some(lease_ms))
}

pub fn short(request: Acquire) -> Acquire {
    but(request, |it| it.lease_ms = Some(SHORT_LEASE))
}

pub fn lock_all(grant: &str, keys: impl IntoIterator<Item = impl Into<String>>) -> Acquire {
    let keys = keys.into_iter().map(Into::into).collect();
    but(lock(grant), |it| it.keys = keys)
}

pub fn named(grant: impl ToString, request: Acquire) -> Acquire {
    but(request, |it| it.grant = grant.to_string())
}

pub fn unwatched(request: Acquire) -> Acquire {
    but(request, |it| it.watchdog = Some(false))
}

pub fn wait_at_most(key: &str, wait_ms: i64) -> Acquire {
    but(lock(key), |it| it.wait_ms = wait_ms)
}

pub fn wait_for_lock(key: &str) -> Acquire {
    wait_at_most(key, LONG)
}

pub fn cancellable(key: &str) -> Acquire {
    but(wait_for_lock(key), |it| it.cancellable = Some(true))
}

/// Leaves the client first in the queue, behind the holder `other`.
#[track_caller]
pub fn queue(client: &Client, c: &mut Connection, request: Acquire) -> Pending {
    let key = request.keys[0].clone();
    occupy(c, &key);
    let waiting = client.send(request);
    c.wait_for_waiters(&key, 1);
    waiting
}

/// Has the owner `other` take the lock.
#[track_caller]
pub fn occupy(c: &mut Connection, key: &str) {
    c.call(format!("LOCK.ACQUIRE {key} other {LONG}")).grant();
}

#[track_caller]
pub fn vacate(c: &mut Connection, key: &str) {
    assert_eq!(c.call(["LOCK.RELEASE", key, "other"]), 0);
}

/// Each holder's token.
#[track_caller]
pub fn held(c: &mut Connection, key: &str) -> Vec<i64> {
    let holders = c.lock_info(key).holders;
    holders.iter().map(|it| it.token).collect()
}

/// The latest that the key's only grant can end, on this machine's monotonic clock.
#[track_caller]
pub fn latest_end(c: &mut Connection, key: &str) -> Micros {
    let ttl_ms = c.lock_info(key).holders[0].ttl_ms;
    now() + (ttl_ms + 1) * MS
}

/// For scenarios in which the passing of time is itself the condition.
pub fn let_pass(ms: i64) {
    thread::sleep(Duration::from_millis(ms.unsigned_abs()));
}

#[track_caller]
pub fn assert_mentions(text: &str, word: &str) {
    assert!(text.contains(word), "{text:?} does not mention {word:?}");
}

/// Sent all at once to a server with replicas, the commands for these would hang Valkey 9.1.0.
pub fn many_long_keys() -> Vec<String> {
    Vec::from_iter((0..60).map(|key| format!("{key:0400}")))
}
