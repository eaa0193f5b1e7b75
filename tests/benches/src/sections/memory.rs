//! Bytes for a held lock beside a string, and for a waiter beside a blocked BLPOP.

use std::thread;

use holdfast_testkit::args;
use redis::Cmd;

use super::side_by_side;
use crate::crowd::{Crowd, call_each};
use crate::footprint::{self, settled_bytes};
use crate::product::Product;
use crate::recipe::{DEPTH, LEASE_MS, Recipe, key, new_grant, owner, wait_for_lock};
use crate::table::{Table, thousands};

const LOCKS: usize = 10_000;
const WAITERS: usize = 3000;

pub fn run(products: &[Product]) -> Table {
    let (locks, waiters) = (thousands(LOCKS as f64), thousands(WAITERS as f64));
    let caption = format!("Bytes for each of {locks} keys, or of {waiters} clients on one key:");
    let mut table = Table::new("memory", caption);
    let all = side_by_side(products, measure);
    for (product, rows) in products.iter().zip(all) {
        for (row, bytes) in rows {
            table.set(row, &product.name, thousands(bytes));
        }
    }
    table
}

fn measure(product: &Product) -> [(&'static str, f64); 5] {
    thread::scope(|scope| {
        let recipes = [Recipe::SetScript, Recipe::Holdfast];
        let threads = recipes.map(|recipe| scope.spawn(move || held(product, recipe)));
        let pop = blocked(product, |_| args!["BLPOP", "list", LEASE_MS / 1000]);
        let waiter = blocked(product, |n| wait_for_lock("held", &owner(n)));
        let [(string, _), (lock, left)] = threads.map(|it| it.join().expect("no check fails"));
        [
            ("A string with a TTL", string),
            ("A lock", lock),
            ("… left after its release", left),
            ("A blocked `BLPOP`, over an idle connection", pop),
            ("A blocked `LOCK.ACQUIRE`, over an idle connection", waiter),
        ]
    })
}

/// The bytes for each lock while it is held, and after its release.
fn held(product: &Product, recipe: Recipe) -> (f64, f64) {
    let server = footprint::start(product.builder_for(recipe));
    // What a server allocates once, at its first lock, is no lock's cost.
    recipe.cycle(&mut server.connect(), 0..DEPTH, DEPTH);
    let empty = settled_bytes(&server);
    let bytes_after = |request: &dyn Fn(usize) -> Cmd, keys_left: usize| {
        call_each(&mut server.connect(), LOCKS, request);
        assert_eq!(server.connect().call("DBSIZE"), keys_left as i64);
        (settled_bytes(&server) - empty) / LOCKS as f64
    };
    (
        bytes_after(&|n| recipe.acquire(&key(n), &owner(n), LEASE_MS), LOCKS),
        bytes_after(&|n| recipe.release(&key(n), &owner(n), 0), 0),
    )
}

/// The bytes that each connection gains when its request blocks.
fn blocked(product: &Product, request: fn(usize) -> Cmd) -> f64 {
    let server = footprint::start(product.builder());
    new_grant(&server.connect().call(wait_for_lock("held", "holder")));
    let mut crowd = Crowd::connect(&server, WAITERS);
    let idle = settled_bytes(&server);
    crowd.block(&server, request);
    (settled_bytes(&server) - idle) / WAITERS as f64
}
