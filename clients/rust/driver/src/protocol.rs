//! Orders, replies and events, as tests/conformance/README.md gives them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use holdfast_client::generic::{Api, Client, Guard, Lock};
use holdfast_client::{Error, Event, EventKind, Holder, Result};
use redis::{ClientTlsConfig, ConnectionInfo, TlsCertificates};
use rustix::time::{ClockId, clock_gettime};
use serde::Deserialize;
use serde_json::{Value, json};

/// The fields of every kind of order.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Order {
    pub id: u64,
    pub op: String,
    urls: Vec<String>,
    retry_ms: u64,
    label: Option<String>,
    service: Option<String>,
    tls_dir: Option<PathBuf>,
    pub grant: String,
    keys: Vec<String>,
    wait_ms: u64,
    lease_ms: Option<u64>,
    pub shared: bool,
    limit: Option<u32>,
    weight: Option<u32>,
    linger_ms: Option<u64>,
    min_hold_ms: u64,
    max_hold_ms: Option<u64>,
    watchdog: Option<bool>,
    pub cancellable: bool,
    #[serde(rename = "as")]
    pub new_name: String,
    pub text: String,
    pub key: String,
}

pub fn orders() -> impl Iterator<Item = Order> {
    let lines = io::stdin().lines().map_while(io::Result::ok);
    lines.map(|line| serde_json::from_str(&line).expect("an order is JSON"))
}

impl Order {
    pub fn connect<D: Api>(&self) -> Result<Client<D>> {
        let client = match (&self.service, &self.tls_dir) {
            (Some(service), _) => {
                let without_database = |url: &String| {
                    let address = self.address(url);
                    let login = address.redis_settings().clone().set_db(0);
                    address.set_redis_settings(login)
                };
                let sentinels = self.urls.iter().map(without_database);
                Client::sentinel(sentinels, service, self.address(&self.urls[0]))
            }
            (None, Some(_)) => Client::open(self.address(&self.urls[0])),
            (None, None) if self.urls.len() == 1 => Client::open(&self.urls[0]),
            (None, None) => Client::cluster(&self.urls),
        }?;
        let client = self.label.iter().fold(client, Client::label);
        let client = client.timeout(Duration::from_millis(self.retry_ms));
        Ok(client.on_event(write_event))
    }

    /// As an application would make it, with the `redis` crate.
    fn address(&self, url: &str) -> ConnectionInfo {
        let client = match &self.tls_dir {
            None => redis::Client::open(url),
            Some(dir) => {
                let read = |name| fs::read(dir.join(name)).expect("the file is there");
                let certificates = TlsCertificates {
                    root_cert: Some(read("ca.crt")),
                    client_tls: Some(ClientTlsConfig {
                        client_cert: read("node.crt"),
                        client_key: read("node.key"),
                    }),
                };
                redis::Client::build_with_tls(url, certificates)
            }
        };
        client
            .expect("the URL is valid")
            .get_connection_info()
            .clone()
    }

    pub fn lock<D: Api>(&self, client: &Client<D>) -> Lock<D> {
        let ms = Duration::from_millis;
        let mut lock = client.lock_all(&self.keys);
        if self.shared {
            lock = lock.shared();
        }
        if self.watchdog == Some(false) {
            lock = lock.without_watchdog();
        }
        lock = self.limit.into_iter().fold(lock, Lock::semaphore);
        lock = self.weight.into_iter().fold(lock, Lock::weight);
        lock = self.lease_ms.map(ms).into_iter().fold(lock, Lock::lease);
        lock = self
            .linger_ms
            .map(ms)
            .into_iter()
            .fold(lock, Lock::ephemeral);
        lock = self
            .max_hold_ms
            .map(ms)
            .into_iter()
            .fold(lock, Lock::max_hold);
        lock.min_hold(ms(self.min_hold_ms))
    }

    pub fn wait(&self) -> Duration {
        Duration::from_millis(self.wait_ms)
    }

    pub fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms.unwrap_or_default())
    }
}

/// Guards by name.
pub struct Guards<D>(Mutex<HashMap<String, Arc<Guard<D>>>>);

impl<D> Default for Guards<D> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<D> Guards<D> {
    /// Returns the reply that describes the guard.
    pub fn keep(&self, name: &str, guard: Guard<D>) -> Value {
        let owner = String::from_utf8_lossy(guard.owner());
        let reply = json!({"owner": owner, "tokens": guard.tokens(), "until_us": until_us(&guard)});
        let _replaced = self.0.lock().unwrap().insert(name.into(), Arc::new(guard));
        reply
    }

    pub fn get(&self, name: &str) -> Result<Arc<Guard<D>>> {
        let guard = self.0.lock().unwrap().get(name).cloned();
        guard.ok_or_else(|| Error::Invalid(format!("there is no grant {name:?}")))
    }

    /// The guard itself, or `None` while another order is using it.
    pub fn take(&self, name: &str) -> Result<Option<Guard<D>>> {
        self.get(name)?;
        let mut guards = self.0.lock().unwrap();
        let is_free = guards
            .get(name)
            .is_some_and(|it| Arc::strong_count(it) == 1);
        Ok(is_free
            .then(|| guards.remove(name))
            .flatten()
            .and_then(Arc::into_inner))
    }
}

pub fn status<D>(guard: &Guard<D>) -> Value {
    json!({"lost": guard.check().is_err(), "until_us": until_us(guard)})
}

pub fn holder(holder: Option<&Holder>) -> Value {
    let owner = holder.map(|holder| String::from_utf8_lossy(&holder.owner));
    json!({"owner": owner, "token": holder.map_or(0, |holder| holder.token)})
}

pub fn holders(holders: &[Holder]) -> Value {
    json!({"holders": Vec::from_iter(holders.iter().map(Some).map(holder))})
}

pub fn nothing<T>(_: T) -> Value {
    json!({})
}

pub fn unknown(order: &Order) -> Error {
    Error::Invalid(format!("there is no order {:?}", order.op))
}

pub fn reply(id: u64, outcome: Result<Value>) {
    let mut reply = outcome.unwrap_or_else(|error| {
        let kind = match error {
            Error::Busy => "busy",
            Error::Cancelled => "cancelled",
            Error::Lost(_) => "lost",
            Error::Unreachable { .. } => "unavailable",
            _ => "refused",
        };
        json!({"error": kind, "message": error.to_string()})
    });
    reply["id"] = id.into();
    write(reply);
}

fn write_event(event: &Event) {
    let mut line = match event.kind {
        EventKind::Wait { .. } => json!({"event": "wait"}),
        EventKind::Hold { .. } => json!({"event": "hold"}),
        EventKind::Loss(_) => json!({"event": "loss"}),
        EventKind::Resend { cause } => json!({"event": "resend", "cause": cause}),
        _ => return,
    };
    line["keys"] = (event.keys.iter().map(|key| String::from_utf8_lossy(key))).collect();
    line["owner"] = String::from_utf8_lossy(event.owner).into();
    write(line);
}

fn write(mut line: Value) {
    line["at_us"] = (monotonic().as_micros() as u64).into();
    println!("{line}");
}

fn monotonic() -> Duration {
    Duration::try_from(clock_gettime(ClockId::Monotonic)).expect("the clock is not negative")
}

/// `Instant` is this same clock, but hides its value. The order of the readings errs early.
fn until_us<D>(guard: &Guard<D>) -> u64 {
    let (until, clock, now) = (guard.safe_until(), monotonic(), Instant::now());
    (clock + (until - now) - (now - until)).as_micros() as u64
}
