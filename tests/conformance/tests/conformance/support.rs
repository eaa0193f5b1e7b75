//! Steps that many scenarios share.

use std::ops::Deref;
use std::time::Duration;
use std::{env, thread};

use holdfast_conformance::Driver;
pub use holdfast_conformance::Failure::{Busy, Cancelled, Lost, Refused, Unavailable};
pub use holdfast_conformance::{Acquire, Connect, EventKind, Micros, Order, Pending, Reply, now};
pub use holdfast_testkit::{Connection, Loss, Proxy, Server, wait_for, wait_until};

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

impl Client {
    pub fn unconnected() -> Self {
        let command = env::var("HOLDFAST_DRIVER");
        Self(Driver::start(
            &command.expect("HOLDFAST_DRIVER names a driver"),
        ))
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
        Self::with(Connect {
            retry_ms: 1500,
            ..options([url])
        })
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

    /// The causes of the resends since the last call, with "" for no reply.
    pub fn resends(&self) -> Vec<String> {
        let resends = self.take_events(|event| event.kind == EventKind::Resend);
        resends
            .into_iter()
            .map(|it| it.cause.unwrap_or_default())
            .collect()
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

/// One try for one key, whose grant is named after it.
pub fn lock(key: &str) -> Acquire {
    Acquire {
        grant: key.into(),
        keys: vec![key.into()],
        lease_ms: Some(LONG),
        ..Acquire::default()
    }
}

pub fn short_lock(key: &str) -> Acquire {
    Acquire {
        lease_ms: Some(SHORT_LEASE),
        ..lock(key)
    }
}

pub fn wait_for_lock(key: &str) -> Acquire {
    Acquire {
        wait_ms: LONG,
        ..lock(key)
    }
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

/// Each holder's token and holds.
#[track_caller]
pub fn held(c: &mut Connection, key: &str) -> Vec<(i64, i64)> {
    let holders = c.lock_info(key).holders;
    holders.iter().map(|it| (it.token, it.holds)).collect()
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

/// Asserts that the grant outlives its short lease, both at the server and in the client's belief.
#[track_caller]
pub fn assert_stays_held(client: &Client, c: &mut Connection, key: &str, token: i64) {
    let_pass(SHORT_LEASE + 500);
    assert!(c.call(format!("LOCK.CHECK {key} {token}")).int() > 0);
    let status = client.status(key);
    assert!(!status.lost && status.until_us > status.at_us, "{status:?}");
}

/// How many lock commands the server has run or refused, other than its own and LOCK.INFO.
pub fn requests(c: &mut Connection) -> i64 {
    let stats = c.call("INFO commandstats").text();
    let count = |command| {
        let (_, rest) = stats.split_once(&format!("cmdstat_lock.{command}:calls="))?;
        rest.split(',').next()?.parse::<i64>().ok()
    };
    ["acquire", "macquire", "renew", "release"]
        .into_iter()
        .filter_map(count)
        .sum()
}

#[track_caller]
pub fn assert_mentions(text: &str, word: &str) {
    assert!(text.contains(word), "{text:?} does not mention {word:?}");
}
