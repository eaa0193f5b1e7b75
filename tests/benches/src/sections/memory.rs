//! Bytes for a held lock, in memory and on disk, beside a string,
//! and for a waiter beside a blocked BLPOP.

use std::fs;
use std::thread::{self, ScopedJoinHandle};

use holdfast_testkit::{Builder, Server, args};
use redis::Cmd;

use super::side_by_side;
use crate::Options;
use crate::crowd::{Crowd, call_each};
use crate::footprint::{self, settled_bytes};
use crate::product::Product;
use crate::recipe::{DEPTH, LEASE_MS, Recipe, key, keys, new_grant, owner, wait_for_lock};
use crate::table::{Table, thousands};

const LOCKS: usize = 10_000;
const WAITERS: usize = 3000;

pub fn run(options: &Options, products: &[Product]) -> Table {
    let (locks, waiters) = (thousands(LOCKS as f64), thousands(WAITERS as f64));
    let caption = format!("Bytes for each of {locks} keys, or of {waiters} clients on one key:");
    let mut table = Table::new(caption);
    let all = side_by_side(products, |product| measure(options, product));
    for (product, rows) in products.iter().zip(all) {
        for (row, bytes) in rows {
            table.set(row, &product.name, thousands(bytes));
        }
    }
    table
}

fn measure(options: &Options, product: &Product) -> Vec<(&'static str, f64)> {
    let ours = |node| held(node, Recipe::Holdfast);
    let (string, lock, pop, waiter, other) = thread::scope(|scope| {
        let string = scope.spawn(|| held(product.builder_for(Recipe::SetDel), Recipe::SetDel));
        let lock = scope.spawn(|| ours(product.builder()));
        let other = options.against.as_ref();
        let other = other.map(|module| scope.spawn(move || ours(product.builder().module(module))));
        let pop = blocked(product, |_| args!["BLPOP", "list", LEASE_MS / 1000]);
        let waiter = blocked(product, |n| wait_for_lock("held", &owner(n)));
        let join = |it: ScopedJoinHandle<'_, Held>| it.join().expect("no check fails");
        (join(string), join(lock), pop, waiter, other.map(join))
    });
    let mut rows = vec![
        ("A string with a TTL", string.in_memory),
        ("A lock", lock.in_memory),
        ("… left after its release", lock.left),
        ("… in the journal", lock.on_disk),
        ("A blocked `BLPOP`, over an idle connection", pop),
        ("A blocked `LOCK.ACQUIRE`, over an idle connection", waiter),
    ];
    rows.extend(other.map(|it| ("A lock of the other build", it.in_memory)));
    rows
}

/// The bytes for each lock.
struct Held {
    in_memory: f64,
    on_disk: f64,
    /// In memory, after its release.
    left: f64,
}

fn held(node: Builder, recipe: Recipe) -> Held {
    let server = footprint::start(node);
    // What a server allocates once, at its first lock, is no lock's cost.
    recipe.cycle(&mut server.connect(), &keys(0..DEPTH), DEPTH);
    let (empty, written) = (settled_bytes(&server), journal_length(&server));
    let bytes_after = |request: &dyn Fn(usize) -> Cmd, keys_left: usize| {
        call_each(&mut server.connect(), LOCKS, request);
        assert_eq!(server.connect().call("DBSIZE"), keys_left as i64);
        (settled_bytes(&server) - empty) / LOCKS as f64
    };
    Held {
        in_memory: bytes_after(&|n| recipe.acquire(&key(n), &owner(n), LEASE_MS), LOCKS),
        on_disk: (journal_length(&server) - written) / LOCKS as f64,
        left: bytes_after(&|n| recipe.release(&key(n), &owner(n), 0), 0),
    }
}

/// How much of the newest journal file is written. Its size says less, since it is preallocated.
fn journal_length(server: &Server) -> f64 {
    const GENERATION: usize = 2;
    const WRITTEN: usize = 4;
    let header = |path| {
        let bytes = fs::read(path).expect("the journal is readable");
        let word = |index: usize| Some(u64::from_le_bytes(*bytes.get(8 * index..)?.first_chunk()?));
        word(GENERATION).zip(word(WRITTEN))
    };
    let newest = server.journal_files().into_iter().filter_map(header).max();
    newest.map_or(0.0, |(_, written)| written as f64)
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
