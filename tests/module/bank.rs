//! Transfers and audits that only the locks keep apart.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rand::prelude::*;
use serial_test::serial;

use crate::support::*;

const ACCOUNTS: usize = 8;
const OPENING_BALANCE: i64 = 1000;
const TRANSFERS_EACH: usize = 15;

fn balance(c: &mut Connection, account: usize) -> i64 {
    c.call(format!("GET balance{account}"))
        .text()
        .parse()
        .unwrap()
}

fn with_accounts(
    c: &mut Connection,
    accounts: &[usize],
    mode: &str,
    work: impl FnOnce(&mut Connection),
) {
    let owner = c.call("LOCK.NEWOWNER").text();
    let keys: Vec<_> = accounts.iter().map(|n| format!("account{n}")).collect();
    let (count, list) = (keys.len(), keys.join(" "));
    let grants = c.call(format!(
        "LOCK.MACQUIRE {count} {list} {owner} 90000 WAIT 50000 HOLDS 1 {mode}"
    ));
    work(c);
    for (key, grant) in keys.iter().zip(grants.grants()) {
        assert_eq!(
            c.call(format!(
                "LOCK.RELEASE {key} {owner} HOLDS 0 TOKEN {}",
                grant.token
            )),
            0
        );
    }
}

fn shuffled_accounts(rng: &mut StdRng) -> Vec<usize> {
    let mut accounts: Vec<_> = (0..ACCOUNTS).collect();
    accounts.shuffle(rng);
    accounts
}

fn transfer(c: &mut Connection, rng: &mut StdRng) {
    let (pair, amount) = (&shuffled_accounts(rng)[..2], rng.random_range(1..100));
    with_accounts(c, pair, "", |c| {
        let (from, to) = (balance(c, pair[0]), balance(c, pair[1]));
        c.ok(format!("SET balance{} {}", pair[0], from - amount));
        c.ok(format!("SET balance{} {}", pair[1], to + amount));
    });
}

fn audit(c: &mut Connection, rng: &mut StdRng) {
    with_accounts(c, &shuffled_accounts(rng), "SHARED", |c| {
        let total: i64 = (0..ACCOUNTS).map(|account| balance(c, account)).sum();
        assert_eq!(total, OPENING_BALANCE * ACCOUNTS as i64);
    });
}

#[test]
#[serial(busy)]
fn the_total_never_changes_and_every_client_finishes() {
    let (server, mut c) = start();
    c.pipeline((0..ACCOUNTS).map(|n| format!("SET balance{n} {OPENING_BALANCE}")));
    let closed = &AtomicBool::new(false);
    let client = |seed| (server.connect(), StdRng::seed_from_u64(seed));
    thread::scope(|scope| {
        for (mut c, mut rng) in (100..104).map(client) {
            scope.spawn(move || {
                while !closed.load(Ordering::Relaxed) {
                    audit(&mut c, &mut rng);
                }
            });
        }
        let tellers: Vec<_> = (0..32)
            .map(client)
            .map(|(mut c, mut rng)| {
                scope.spawn(move || (0..TRANSFERS_EACH).for_each(|_| transfer(&mut c, &mut rng)))
            })
            .collect();
        let finished = tellers
            .into_iter()
            .filter_map(|teller| teller.join().ok())
            .count();
        closed.store(true, Ordering::Relaxed);
        assert_eq!(finished, 32);
    });
    audit(&mut c, &mut StdRng::seed_from_u64(0));
    assert_eq!(c.call("DBSIZE"), ACCOUNTS as i64);
}
