//! Clients that never stop. Each stays with one pod, so a deposed or empty primary is asked too.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use holdfast_testkit::{Connection, Reply, wait_until};
use redis::RedisResult;

use super::pod::{PACE, Pod};
use crate::support::acquire;

/// A paused primary does not answer.
const GIVE_UP_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Held {
    key: String,
    token: i64,
}

/// No lock is ever released.
#[derive(Default)]
struct Ledger {
    held: Mutex<Vec<Held>>,
    keys_tried: AtomicUsize,
    is_over: AtomicBool,
}

impl Ledger {
    fn held(&self) -> Vec<Held> {
        self.held.lock().unwrap().clone()
    }

    /// Takes a free key. If that works, this server has every lock that was granted before.
    fn take_new(&self, c: &mut Connection) -> RedisResult<bool> {
        let highest = self.held.lock().unwrap().iter().map(|it| it.token).max();
        let key = format!("job:{}", self.keys_tried.fetch_add(1, Relaxed));
        let reply = c.try_call(acquire(&key, "A"))?;
        if !matches!(reply, Reply::Array(_)) {
            return Ok(false);
        }
        let token = reply.grant().token;
        assert!(Some(token) > highest, "the token of {key} went back");
        self.held.lock().unwrap().push(Held { key, token });
        Ok(true)
    }

    fn work(&self, port: u16) -> RedisResult<()> {
        let mut c = connect(port)?;
        while !self.is_over.load(Relaxed) {
            let held = self.held.lock().unwrap();
            let (first, last) = (held[0].clone(), held[held.len() - 1].clone());
            drop(held);
            renew(&mut c, &first)?;
            intrude(&mut c, &first)?;
            intrude(&mut c, &last)?;
            // A deposed primary may not know the last lock.
            if self.take_new(&mut c)? {
                renew(&mut c, &last)?;
            }
            thread::sleep(PACE);
        }
        Ok(())
    }

    /// Whether this server grants, and has said of each lock that it is held.
    fn audit(&self, port: u16) -> RedisResult<bool> {
        let (held, mut c) = (self.held(), connect(port)?);
        if !self.take_new(&mut c)? {
            return Ok(false);
        }
        for Held { key, token } in held {
            match c.try_call(format!("LOCK.CHECK {key} {token}"))? {
                Reply::Int(left) => assert!(left > 0, "{key} is lost"),
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}

fn connect(port: u16) -> RedisResult<Connection> {
    let mut c = Connection::try_open(port)?;
    c.set_timeout(GIVE_UP_AFTER);
    Ok(c)
}

fn renew(c: &mut Connection, Held { key, token }: &Held) -> RedisResult<()> {
    let reply = c.try_call(format!("LOCK.RENEW {key} A 1 TOKEN {token}"))?;
    let is_lost = reply.error_code() == Some("NOTHELD");
    assert!(!is_lost, "the holder of {key} is told: {reply:?}");
    Ok(())
}

fn intrude(c: &mut Connection, Held { key, .. }: &Held) -> RedisResult<()> {
    let reply = c.try_call(acquire(key, "B"))?;
    let is_granted = matches!(reply, Reply::Array(_));
    assert!(!is_granted, "{key} has a second holder");
    Ok(())
}

pub struct Clients {
    ledger: Arc<Ledger>,
    ports: Vec<u16>,
    threads: Vec<JoinHandle<()>>,
}

impl Clients {
    pub fn start(pods: &[Pod]) -> Self {
        let mut clients = Self {
            ledger: Arc::default(),
            ports: pods.iter().map(|pod| pod.server.port()).collect(),
            threads: Vec::new(),
        };
        clients.assert_all_is_well();
        for &port in &clients.ports {
            let ledger = clients.ledger.clone();
            clients.threads.push(thread::spawn(move || {
                while ledger.work(port).is_err() && !ledger.is_over.load(Relaxed) {
                    thread::sleep(PACE);
                }
            }));
        }
        clients
    }

    /// Grants resume, and every lock is still held.
    #[track_caller]
    pub fn assert_all_is_well(&self) {
        wait_until("grants resume", || {
            let has_failed = self.threads.iter().any(JoinHandle::is_finished);
            assert!(!has_failed, "a client saw a fault");
            thread::sleep(PACE);
            (self.ports.iter()).any(|&port| self.ledger.audit(port).unwrap_or(false))
        });
    }

    /// The first holder and a rival ask this pod now, whatever the other clients are doing.
    #[track_caller]
    pub fn ask(&self, pod: &Pod) {
        let first = &self.ledger.held()[0];
        wait_until("the pod answers", || {
            let mut c = pod.server.connect();
            // A new primary holds the first of these back, for the half second that it waits for old members.
            renew(&mut c, first).is_ok() && intrude(&mut c, first).is_ok()
        });
    }
}

impl Drop for Clients {
    fn drop(&mut self) {
        self.ledger.is_over.store(true, Relaxed);
        for client in self.threads.drain(..) {
            let is_sound = client.join().is_ok();
            assert!(is_sound || thread::panicking(), "a client saw a fault");
        }
    }
}
