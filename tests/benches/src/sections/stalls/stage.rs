//! What the events have in common: filling a server, crowds of connections, and shared deadlines.

use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::{Connection, Port, Request, Server, wait_until};

use super::watch::{Delays, watch};
use crate::recipe::DEPTH;

/// Sends a request for each number below `size`. None may fail or be refused.
pub fn fill<R: Request>(c: &mut Connection, size: usize, request: impl Fn(usize) -> R) {
    for first in (0..size).step_by(DEPTH) {
        for reply in c.pipeline((first..size.min(first + DEPTH)).map(&request)) {
            assert!(reply.error_code().is_none() && !reply.is_nil(), "{reply:?}");
        }
    }
}

/// A time at which many leases or waits end, each asked for with what is left until then.
#[derive(Clone, Copy)]
pub struct Moment(Instant);

impl Moment {
    /// Calls `prepare` with later and later moments, until it is done in time.
    pub fn after<T>(server: &Server, mut prepare: impl FnMut(Self) -> T) -> (Self, T) {
        let mut allowance = Duration::from_millis(600);
        loop {
            let moment = Self(Instant::now() + allowance);
            let prepared = prepare(moment);
            if moment.ms_left() > 80 {
                return (moment, prepared);
            }
            drop(prepared);
            server.connect().ok("FLUSHALL");
            allowance *= 2;
        }
    }

    pub fn ms_left(self) -> u64 {
        ((self.0 - Instant::now()).as_millis() as u64).max(1)
    }

    pub fn is_past(self) -> bool {
        Instant::now() >= self.0
    }

    /// Sleeps until deadlines that were meant to be this one have all passed.
    pub fn pass(self) {
        sleep(self.0 - Instant::now() + Duration::from_millis(5));
    }
}

/// Connections that the server has accepted.
pub fn connect_all(server: &Server, size: usize) -> Vec<Connection> {
    let accepted = |_| {
        let mut c = server.connect();
        assert_eq!(c.call("PING"), "PONG");
        c
    };
    (0..size).map(accepted).collect()
}

pub fn send_each<R: Request>(crowd: &mut [Connection], request: impl Fn(usize) -> R) {
    for (number, member) in crowd.iter_mut().enumerate() {
        member.send(request(number));
    }
}

/// A crowd whose requests are all blocked.
pub fn park<R: Request>(
    server: &Server,
    size: usize,
    request: impl Fn(usize) -> R,
) -> Vec<Connection> {
    let mut crowd = connect_all(server, size);
    send_each(&mut crowd, request);
    let mut c = server.connect();
    wait_until("the crowd is blocked", || blocked(&mut c) == size);
    crowd
}

/// A crowd whose requests are all blocked, and time out together.
pub fn park_until<R: Request>(
    server: &Server,
    size: usize,
    hold: impl Fn(&mut Connection),
    request: impl Fn(usize, u64) -> R,
) -> Vec<Connection> {
    let mut c = server.connect();
    let (_, crowd) = Moment::after(server, |moment| {
        hold(&mut c);
        let mut crowd = connect_all(server, size);
        for (number, member) in crowd.iter_mut().enumerate() {
            // A request that queued behind others would begin its wait late.
            if number % 20 == 0 {
                assert_eq!(c.call("PING"), "PONG");
            }
            member.send(request(number, moment.ms_left()));
        }
        wait_until("the crowd is blocked", || {
            blocked(&mut c) == size || moment.is_past()
        });
        crowd
    });
    crowd
}

/// The number of blocked clients, by a call that takes no longer when there are many.
pub fn blocked(c: &mut Connection) -> usize {
    let info = c.call("INFO clients").text();
    let mut lines = info.lines();
    let number = lines.find_map(|line| line.strip_prefix("blocked_clients:")?.parse().ok());
    number.expect("INFO counts blocked clients")
}

pub fn wait_for_replies(crowd: &[Connection]) {
    for member in crowd {
        wait_until("the reply has come", || member.has_input());
    }
}

/// Watches one command until its reply begins to arrive. The caller reads that.
pub fn watch_call(server: &Server, c: &mut Connection, request: impl Request) -> Delays {
    watch(server, || {
        c.send(request);
        wait_until("the reply has come", || c.has_input());
    })
}

/// Watches the server become the replica of a primary that is not there.
pub fn watch_demotion(server: &Server, crowd: &[Connection]) -> Delays {
    let (mut c, nobody) = (server.connect(), Port::reserve());
    watch(server, || {
        c.ok(format!("REPLICAOF 127.0.0.1 {}", nobody.number()));
        wait_for_replies(crowd);
    })
}
