//! Events on one place that has very many keys, and as many requests joined to it.

use holdfast_testkit::{Connection, Server, args};
use redis::Cmd;

use super::stage::{park, park_until};
use super::waiters::{PLACE_KEPT, answer_by, expect_nils, watch_timeouts};
use super::watch::Delays;
use crate::recipe::{LEASE_MS, key, keys, new_grant, wait_for_lock};

pub fn grant(server: &Server, size: usize) -> Delays {
    let mut crowd = join(server, size);
    let delays = answer_by(server, &crowd, args!["LOCK.RELEASE", key(0), "holder"]);
    for member in &mut crowd {
        assert_eq!(member.receive().grants().len(), size);
    }
    delays
}

pub fn cancel(server: &Server, size: usize) -> Delays {
    let mut crowd = join(server, size);
    let delays = answer_by(server, &crowd, args!["LOCK.RELEASE", key(0), "waiter"]);
    expect_nils(&mut crowd);
    delays
}

pub fn time_out(server: &Server, size: usize) -> Delays {
    let keys = keys(0..size);
    let crowd = park_until(server, size, hold, |_, wait_ms| request(&keys, wait_ms));
    watch_timeouts(server, crowd, PLACE_KEPT)
}

fn hold(c: &mut Connection) {
    new_grant(&c.call(wait_for_lock(&key(0), "holder")));
}

fn request(keys: &[String], wait_ms: u64) -> Cmd {
    args![
        "LOCK.MACQUIRE",
        keys.len(),
        keys,
        "waiter",
        LEASE_MS,
        "WAIT",
        wait_ms
    ]
}

fn join(server: &Server, size: usize) -> Vec<Connection> {
    hold(&mut server.connect());
    let request = request(&keys(0..size), LEASE_MS);
    park(server, size, |_| &request)
}
