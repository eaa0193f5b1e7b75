//! Events on thousands of blocked clients.

use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::{Connection, Reply, Request, Server, args, wait_until};
use redis::Cmd;

use super::stage::{
    Moment, blocked, connect_all, fill, park, park_until, send_each, wait_for_replies,
    watch_demotion,
};
use super::watch::{Delays, watch};
use crate::recipe::{LEASE_MS, Recipe, key, new_grant, observe, owner, wait_for_lock};

const KEY: &str = "crowd";
/// A place is kept for this long after its last request, and removing it is work too.
pub const PLACE_KEPT: Duration = Duration::from_secs(2);

fn hold(c: &mut Connection) {
    new_grant(&c.call(wait_for_lock(KEY, "holder")));
}

fn wait(number: usize, wait_ms: u64) -> Cmd {
    args![
        "LOCK.ACQUIRE",
        KEY,
        owner(number),
        LEASE_MS,
        "WAIT",
        wait_ms
    ]
}

fn wait_with(option: &str, number: usize) -> Cmd {
    wait(number, LEASE_MS).arg(option).clone()
}

fn pop(_number: usize, wait_ms: u64) -> Cmd {
    args!["BLPOP", KEY, wait_ms as f64 / 1e3]
}

pub fn admit_readers(server: &Server, size: usize) -> Delays {
    hold(&mut server.connect());
    let readers = park(server, size, |n| wait_with("SHARED", n));
    grant_by(server, readers, ["LOCK.RELEASE", KEY, "holder"])
}

pub fn tell_observers(server: &Server, size: usize) -> Delays {
    hold(&mut server.connect());
    let mut crowd = park(server, size, |_| observe(KEY));
    let delays = answer_by(server, &crowd, ["LOCK.RELEASE", KEY, "holder"]);
    for member in &mut crowd {
        assert_eq!(
            member.receive().items(),
            [Reply::Int(0), Reply::Nil, Reply::Int(0)]
        );
    }
    delays
}

pub fn serve_pops(server: &Server, size: usize) -> Delays {
    let mut crowd = park(server, size, |n| pop(n, LEASE_MS));
    let delays = answer_by(server, &crowd, args!["RPUSH", KEY, vec!["x"; size]]);
    for member in &mut crowd {
        assert_eq!(member.receive().texts(), [KEY, "x"]);
    }
    delays
}

pub fn arrive_detecting(server: &Server, size: usize) -> Delays {
    hold(&mut server.connect());
    arrive(server, size, |n| wait_with("DETECT", n))
}

pub fn pops_arrive(server: &Server, size: usize) -> Delays {
    arrive(server, size, |n| pop(n, LEASE_MS))
}

pub fn inherit(server: &Server, size: usize) -> Delays {
    let mut c = server.connect();
    let (_, mut crowd) = Moment::after(server, |lapse| {
        let mut crowd = connect_all(server, size);
        fill(&mut c, size, |n| hold_own_key(n, lapse.ms_left()));
        send_each(&mut crowd, |n| wait_for_lock(&key(n), &owner(n)));
        wait_until("the crowd is blocked", || {
            blocked(&mut c) == size || lapse.is_past()
        });
        crowd
    });
    let delays = watch(server, || wait_for_replies(&crowd));
    expect_grants(&mut crowd);
    delays
}

pub fn time_out(server: &Server, size: usize) -> Delays {
    let crowd = park_until(server, size, hold, wait);
    watch_timeouts(server, crowd, PLACE_KEPT)
}

pub fn pops_time_out(server: &Server, size: usize) -> Delays {
    let crowd = park_until(server, size, |_| (), pop);
    watch_timeouts(server, crowd, Duration::ZERO)
}

pub fn disconnect(server: &Server, size: usize) -> Delays {
    hold(&mut server.connect());
    hang_up(
        server,
        park(server, size, |n| wait(n, LEASE_MS)),
        PLACE_KEPT,
    )
}

pub fn pops_disconnect(server: &Server, size: usize) -> Delays {
    let crowd = park(server, size, |n| pop(n, LEASE_MS));
    hang_up(server, crowd, Duration::ZERO)
}

pub fn flush(server: &Server, size: usize) -> Delays {
    fill(&mut server.connect(), size, |n| hold_own_key(n, LEASE_MS));
    let crowd = park(server, size, |n| wait_for_lock(&key(n), &owner(n)));
    grant_by(server, crowd, "FLUSHALL SYNC")
}

pub fn demote(server: &Server, size: usize) -> Delays {
    hold(&mut server.connect());
    dismiss(server, park(server, size, |n| wait(n, LEASE_MS)))
}

pub fn demote_pops(server: &Server, size: usize) -> Delays {
    dismiss(server, park(server, size, |n| pop(n, LEASE_MS)))
}

fn hold_own_key(number: usize, lease_ms: u64) -> Cmd {
    Recipe::Holdfast.acquire(&key(number), "holder", lease_ms)
}

/// Watches a command that ends every wait. The caller reads the replies.
pub fn answer_by(server: &Server, crowd: &[Connection], command: impl Request) -> Delays {
    let mut c = server.connect();
    watch(server, || {
        assert_eq!(c.call(command).error_code(), None);
        wait_for_replies(crowd);
    })
}

fn grant_by(server: &Server, mut crowd: Vec<Connection>, command: impl Request) -> Delays {
    let delays = answer_by(server, &crowd, command);
    expect_grants(&mut crowd);
    delays
}

fn expect_grants(crowd: &mut [Connection]) {
    for member in crowd {
        new_grant(&member.receive());
    }
}

pub fn expect_nils(crowd: &mut [Connection]) {
    for member in crowd {
        assert!(member.receive().is_nil());
    }
}

fn arrive(server: &Server, size: usize, request: impl Fn(usize) -> Cmd) -> Delays {
    let (mut crowd, mut c) = (connect_all(server, size), server.connect());
    watch(server, || {
        send_each(&mut crowd, request);
        wait_until("the crowd is blocked", || blocked(&mut c) >= size);
    })
}

pub fn watch_timeouts(server: &Server, mut crowd: Vec<Connection>, linger: Duration) -> Delays {
    let delays = watch(server, || {
        wait_for_replies(&crowd);
        sleep(linger);
    });
    expect_nils(&mut crowd);
    delays
}

fn hang_up(server: &Server, crowd: Vec<Connection>, linger: Duration) -> Delays {
    let mut c = server.connect();
    watch(server, || {
        drop(crowd);
        // The one that is left is the watching client's.
        wait_until("the crowd has gone", || blocked(&mut c) <= 1);
        sleep(linger);
    })
}

fn dismiss(server: &Server, mut crowd: Vec<Connection>) -> Delays {
    let delays = watch_demotion(server, &crowd);
    for member in &mut crowd {
        let reply = member.receive();
        let code = reply.error_code();
        assert!(matches!(code, Some("UNBLOCKED" | "TRYAGAIN")), "{reply:?}");
    }
    delays
}
