//! Whether waits leave anything in memory, for each of the main ways in which they end.

use anyhow::{Result, ensure};
use holdfast_testkit::{Connection, Reply, Server};

use super::side_by_side;
use crate::crowd::{Crowd, call_each, wait_for_blocked};
use crate::footprint::{self, settled_bytes};
use crate::product::Product;
use crate::recipe::{LEASE_MS, new_grant};
use crate::table::{Table, thousands};

const WAITERS: usize = 500;
const LAPS: usize = 60;
/// Bytes a wait. The server's caches vary by less, and 8 bytes lost in one ending would be more.
const MOST_LEFT: f64 = 0.5;

const WAIT: &str = "LOCK.ACQUIRE k# waiter# $long WAIT $long";
const RELEASE: &str = "LOCK.RELEASE k# holder#";

/// Each starts with every `k#` held by `holder#`, and must leave no key.
const ENDINGS: [fn(&mut Waits); 7] = [
    |waits| waits.granted_after(RELEASE),
    |waits| waits.granted_after("PEXPIRE k# 1"),
    |waits| waits.granted_after("LOCK.BREAK k# ALL"),
    |waits| {
        waits.block("LOCK.MACQUIRE 2 k# other# waiter# $long WAIT $long");
        waits.call(RELEASE);
        waits.crowd.expect(Reply::grants);
        waits.call("LOCK.RELEASE k# waiter#");
        waits.call("LOCK.RELEASE other# waiter#");
    },
    |waits| {
        let time_out = fill_in("LOCK.ACQUIRE k# waiter# $long WAIT 2", waits.first);
        waits.crowd.send(time_out);
        waits.refused();
    },
    |waits| {
        waits.block(WAIT);
        // This cancels the wait.
        waits.call("LOCK.RELEASE k# waiter#");
        waits.refused();
    },
    |waits| {
        waits.block(WAIT);
        // This hangs up on the old connections.
        waits.crowd = Crowd::connect(waits.server, WAITERS);
        wait_for_blocked(waits.server, 0);
        waits.call(RELEASE);
    },
];

pub fn run(products: &[Product]) -> Result<Table> {
    let waits = (LAPS * ENDINGS.len() * WAITERS) as f64;
    let mut table = Table::new(
        "leaks",
        format!("Bytes in use around {} waits:", thousands(waits)),
    );
    let readings = side_by_side(products, |product| {
        let server = footprint::start(product.builder());
        // The first lap fills the server's own caches, such as its spare clients for modules.
        (bytes_after(&server, 1), bytes_after(&server, LAPS))
    });
    for (Product { name, .. }, (before, after)) in products.iter().zip(readings) {
        let left = (after - before) / waits;
        ensure!(left <= MOST_LEFT, "{name}: a wait leaks {left:.2} bytes");
        table.set("Before", name, thousands(before));
        table.set("After", name, thousands(after));
    }
    Ok(table)
}

/// Goes through all the endings `laps` times, and returns the bytes in use.
fn bytes_after(server: &Server, laps: usize) -> f64 {
    let mut waits = Waits {
        server,
        admin: server.connect(),
        crowd: Crowd::connect(server, WAITERS),
        first: 0,
    };
    for ending in ENDINGS.repeat(laps) {
        // New names, so that whatever is kept for a key or an owner piles up.
        waits.first = rand::random::<u32>() as usize * WAITERS;
        waits.call("LOCK.ACQUIRE k# holder# $long");
        ending(&mut waits);
        assert_eq!(waits.admin.call("DBSIZE"), 0);
    }
    drop(waits);
    let bytes = settled_bytes(server);
    assert_eq!(server.connect().info_int("lock_tracked_keys"), 0);
    bytes
}

/// Waiters that each have a key and an owner of their own, numbered from `first`.
struct Waits<'a> {
    server: &'a Server,
    admin: Connection,
    crowd: Crowd,
    first: usize,
}

impl Waits<'_> {
    /// The admin runs this once for each waiter.
    fn call(&mut self, pattern: &str) {
        call_each(&mut self.admin, WAITERS, fill_in(pattern, self.first));
    }

    fn block(&mut self, pattern: &str) {
        self.crowd.block(self.server, fill_in(pattern, self.first));
    }

    fn granted_after(&mut self, cause: &str) {
        self.block(WAIT);
        self.call(cause);
        self.crowd.expect(new_grant);
        self.call("LOCK.RELEASE k# waiter#");
    }

    fn refused(&mut self) {
        self.crowd.expect(|reply| assert_eq!(*reply, Reply::Nil));
        self.call(RELEASE);
    }
}

/// Puts a waiter's number for `#`, and a long time for `$long`.
fn fill_in(pattern: &str, first: usize) -> impl Fn(usize) -> String {
    let pattern = pattern.replace("$long", &LEASE_MS.to_string());
    move |waiter| pattern.replace('#', &(first + waiter).to_string())
}
