//! What held locks add to a pair, and how long they take to recover.

use std::time::Instant;

use anyhow::Result;
use holdfast_testkit::{Server, args, wait_for_members};

use super::{Cost, SCALES, cost, micros_until_a_grant};
use crate::pair_cost;
use crate::pings::watch;
use crate::product::Product;
use crate::recipe::{DEPTH, LEASE_MS, Recipe, key, owner};
use crate::stats::paired_rounds;

/// Pairs for each lock of the larger table. They are enough for it to be folded several times.
const PAIRS_A_LOCK: usize = 2;

/// Also gives the longest PING during the larger promotion, in milliseconds.
pub fn measure(product: &Product, usual: usize, rounds: usize) -> Result<([Cost; 3], f64)> {
    let sizes = SCALES.map(|scale| scale * usual);
    let servers = sizes.map(|it| pair_cost::start(product.builder(), Recipe::HoldfastClient, it));
    let pairs = pair_cost::measure(&servers, PAIRS_A_LOCK * sizes[1], DEPTH)?;
    let pairs = Vec::from_iter(pairs.iter().map(|it| vec![it.all]));

    let mut servers = Vec::from_iter(servers.into_iter().map(|(_, it)| it).zip(sizes));
    let restarts = paired_rounds(rounds, &mut servers, |(server, locks)| {
        server.kill();
        let began = Instant::now();
        server.restart();
        Ok(micros_to_recover_each(server, *locks, began))
    })?;

    let promote = |(server, locks)| vec![promote(product, server, locks)];
    let promotions = Vec::from_iter(servers.into_iter().map(promote));
    let costs = [
        cost("Held locks: CPU for a pair", &pairs, |it| *it),
        cost("… restart time for each lock", &restarts, |it| *it),
        cost("… promotion time for each lock", &promotions, |it| it.0),
    ];
    Ok((costs, promotions[1][0].1))
}

/// Gives the microseconds for each lock, and the longest PING. The replicas come last, because a
/// group confirms a pipeline's acquires one by one.
fn promote(product: &Product, mut primary: Server, locks: usize) -> (f64, f64) {
    let [heir, other] = [(); 2].map(|()| product.builder().replica_of(&primary).start());
    heir.wait_for_sync_with(&primary);
    other.wait_for_sync_with(&primary);
    wait_for_members(&primary, 3);
    primary.kill();
    let mut micros = 0.0;
    let longest_ping_ms = watch(&heir, || {
        let began = Instant::now();
        heir.connect().ok("REPLICAOF NO ONE");
        (other.connect()).ok(args!["REPLICAOF", "127.0.0.1", heir.port()]);
        micros = micros_to_recover_each(&heir, locks, began);
    });
    (micros, longest_ping_ms)
}

/// Waits until the server grants, and checks that it has kept its locks.
fn micros_to_recover_each(server: &Server, locks: usize, began: Instant) -> f64 {
    let micros = micros_until_a_grant(server, began);
    let mut c = server.connect();
    assert_eq!(c.call("DBSIZE"), locks as i64);
    for n in [0, locks / 2, locks - 1] {
        c.call(args!["LOCK.RENEW", key(n), owner(n), LEASE_MS])
            .int();
    }
    micros / locks as f64
}
