//! The two clients that have nothing to do with an event, and time how it holds them up.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use holdfast_testkit::{Connection, Reply, Server, args};

use crate::recipe::LEASE_MS;
use crate::stats::millis;

/// The clients go on for this long after the event, to meet work that the server has put off.
const AFTERMATH: Duration = Duration::from_millis(200);
const WAIT: Duration = Duration::from_millis(50);
/// No event uses this database, so the events can count their own keys.
const DATABASE: &str = "SELECT 9";

/// The longest of each kind of call.
pub struct Delays {
    pub ping_ms: f64,
    pub wait_ms: f64,
}

/// Times the clients while `event` runs. It shares their core, so it should leave the reading of
/// many replies for afterwards.
pub fn watch(server: &Server, event: impl FnOnce()) -> Delays {
    let (mut pinger, mut waiter) = (server.connect(), Waiter::new(server));
    assert_eq!(pinger.call("PING"), "PONG");
    let (ready, over) = (Barrier::new(3), AtomicBool::new(false));
    let longest = |call: &mut dyn FnMut()| {
        ready.wait();
        let mut longest = Duration::ZERO;
        while !over.load(Relaxed) {
            let sent = Instant::now();
            call();
            longest = longest.max(sent.elapsed());
        }
        millis(longest)
    };
    thread::scope(|scope| {
        let pings = scope.spawn(|| longest(&mut || assert_eq!(pinger.call("PING"), "PONG")));
        let waits = scope.spawn(|| longest(&mut || waiter.wait()));
        let stop = SetOnDrop(&over);
        ready.wait();
        // So that the event finds a wait under way.
        sleep(WAIT / 2);
        event();
        sleep(AFTERMATH);
        drop(stop);
        Delays {
            ping_ms: pings.join().expect("every PING is answered"),
            wait_ms: waits.join().expect("every wait is answered"),
        }
    })
}

/// Stops the clients even if the event panics.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Waits for a lock that another owner holds.
struct Waiter {
    connection: Connection,
    demoted: bool,
}

impl Waiter {
    fn new(server: &Server) -> Self {
        let mut connection = server.connect();
        connection.ok(DATABASE);
        let mut waiter = Self {
            connection,
            demoted: false,
        };
        waiter.acquire("holder", Duration::ZERO).grant();
        waiter
    }

    fn acquire(&mut self, owner: &str, wait: Duration) -> Reply {
        let wait = wait.as_millis() as u64;
        let request = args!["LOCK.ACQUIRE", "aside", owner, LEASE_MS, "WAIT", wait];
        self.connection.call(request)
    }

    fn wait(&mut self) {
        if self.demoted {
            return sleep(WAIT / 10);
        }
        match self.acquire("waiter", WAIT) {
            Reply::Nil => {}
            Reply::Error { code, .. }
                if ["UNBLOCKED", "TRYAGAIN", "READONLY"].contains(&&*code) =>
            {
                self.demoted = true;
            }
            // FLUSHALL took the lock from its holder, who gets it back.
            reply => {
                reply.grant();
                self.connection.call("LOCK.RELEASE aside waiter");
                self.acquire("holder", Duration::ZERO).grant();
            }
        }
    }
}
