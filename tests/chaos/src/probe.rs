//! Times the pauses in grants, and tells the servers' own failover from what the module adds.
//!
//! It finds the primary as a client does, and sends it a SET and then an acquire, again and again.
//! The servers' own failover is over once a primary takes the SET.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

use holdfast_testkit::{Connection, Reply, SentinelGroup, wait_until};
use uuid::Uuid;

use crate::client::pause;
use crate::history::{MS, Micros, now};

const REST: Micros = 40 * MS;
/// Short, so that a node that hangs does not hide its successor for long.
const REPLY_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Ports {
    pub sentinel: Option<u16>,
    pub nodes: Vec<u16>,
    /// The node behind each announced port, which is a proxy and may take only TLS.
    pub behind: HashMap<u16, u16>,
}

/// The longest times so far.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// Between two grants.
    pub pause: Micros,
    /// From a grant until the primary that made the next one took writes.
    pub failover: Micros,
    /// From then until that next grant.
    pub beyond: Micros,
    /// How often a guarded key was granted to the probe.
    pub stolen: usize,
    grants: usize,
}

/// Dropping it ends its thread.
pub struct Probe(Arc<Mutex<Reading>>);

impl Probe {
    /// Returns once it has had a grant under `tag`. It also keeps asking for the `guarded` keys.
    pub fn start(ports: Ports, tag: &'static str, guarded: Vec<String>) -> Self {
        let probe = Self(Arc::default());
        let reading = Arc::downgrade(&probe.0);
        let client = Client {
            port: ports.nodes[0],
            ports,
            connections: HashMap::new(),
        };
        thread::spawn(move || client.watch(tag, &guarded, &reading));
        probe.await_grants(1);
        probe
    }

    /// Waits for this many further grants.
    pub fn await_grants(&self, count: usize) {
        let enough = locked(&self.0).grants + count + 1;
        wait_until("locks are granted", || locked(&self.0).grants >= enough);
    }

    /// Waits until any pause is over.
    pub fn finish(self) -> Reading {
        self.await_grants(3);
        *locked(&self.0)
    }
}

fn locked(reading: &Mutex<Reading>) -> MutexGuard<'_, Reading> {
    reading.lock().expect("nothing panics in here")
}

struct Client {
    ports: Ports,
    /// Of the node that it takes for the primary.
    port: u16,
    connections: HashMap<u16, Connection>,
}

impl Client {
    fn watch(mut self, tag: &str, guarded: &[String], reading: &Weak<Mutex<Reading>>) {
        // The node that has taken every write since some time after the last grant.
        let mut writable: Option<(u16, Micros)> = None;
        let (mut last_grant, mut rivalled) = (None, guarded.iter().cycle());
        while let Some(reading) = reading.upgrade() {
            pause(REST);
            if !self.write(tag) {
                writable = None;
                continue;
            }
            writable.take_if(|(port, _)| *port != self.port);
            let (_, since) = *writable.get_or_insert((self.port, now()));
            let key = format!("{tag}timed-{}", Uuid::new_v4());
            if !self.acquire(&key) {
                continue;
            }
            writable = None;
            let granted = now();
            self.call(self.port, &format!("LOCK.RELEASE {key} probe"));
            let stolen = rivalled.next().is_some_and(|key| self.acquire(key));
            let mut reading = locked(&reading);
            reading.grants += 1;
            reading.stolen += usize::from(stolen);
            if let Some(last) = last_grant.replace(granted) {
                reading.pause = reading.pause.max(granted - last);
                reading.failover = reading.failover.max(since - last);
                reading.beyond = reading.beyond.max(granted - since);
            }
        }
    }

    /// Sends a write to the primary, and tells whether that took it.
    fn write(&mut self, tag: &str) -> bool {
        let question = format!(
            "SENTINEL GET-MASTER-ADDR-BY-NAME {}",
            SentinelGroup::SERVICE
        );
        if let Some(sentinel) = self.ports.sentinel
            && let Some(Reply::Array(address)) = self.call(sentinel, &question)
        {
            self.go_to(&address[1].text());
        }
        match self.call(self.port, &format!("SET {tag}timed 1")) {
            Some(reply) if reply == "OK" => return true,
            Some(Reply::Error { code, text }) if code == "MOVED" => self.go_to(&text),
            _ => self.port = self.ports.nodes[rand::random_range(0..self.ports.nodes.len())],
        }
        false
    }

    fn go_to(&mut self, address: &str) {
        let port = address.rsplit(':').next().and_then(|it| it.parse().ok());
        let port = port.expect("an address ends with a port");
        self.port = *self.ports.behind.get(&port).unwrap_or(&port);
    }

    fn acquire(&mut self, key: &str) -> bool {
        let reply = self.call(self.port, &format!("LOCK.ACQUIRE {key} probe 1000"));
        matches!(reply, Some(Reply::Array(_)))
    }

    /// A connection that the server had closed is opened again at once.
    fn call(&mut self, port: u16, command: &str) -> Option<Reply> {
        let kept = self.connections.remove(&port).filter(|it| !it.has_input());
        let mut connection = kept.or_else(|| Connection::try_open(port).ok())?;
        connection.set_timeout(REPLY_TIMEOUT);
        let reply = connection.try_call(command).ok()?;
        self.connections.insert(port, connection);
        Some(reply)
    }
}
