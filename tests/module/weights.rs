//! SHARED LIMIT with WEIGHT.

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

use serial_test::serial;

use crate::support::*;

fn permits(owner: &str, weight: i64) -> String {
    format!("LOCK.ACQUIRE k {owner} 90000 SHARED LIMIT 8 WEIGHT {weight}")
}

fn waiting(owner: &str, weight: i64) -> String {
    permits(owner, weight) + " WAIT 50000"
}

fn weights(c: &mut Connection, list: &str) -> Vec<i64> {
    let info = c.call("LOCK.INFO k");
    let entries = info.field(list).items().iter();
    entries.map(|entry| entry.field("weight").int()).collect()
}

#[test]
fn the_total_weight_must_be_within_every_limit() {
    let (_server, mut c) = start();
    c.call(permits("A", 3)).grant();
    c.call("LOCK.ACQUIRE k B 90000 weight 4 limit 100 shared")
        .grant();
    assert_busy(c.call("LOCK.ACQUIRE k C 90000 SHARED LIMIT 100 WEIGHT 2"));
    assert_busy(c.call("LOCK.ACQUIRE k C 90000 SHARED LIMIT 7"));
    c.call("LOCK.ACQUIRE k C 90000 SHARED").grant();
    assert_busy(c.call("LOCK.ACQUIRE k D 90000 SHARED"));
    assert_eq!(weights(&mut c, "holders"), [3, 4, 1]);
}

#[test]
fn a_light_request_does_not_pass_a_heavy_one_and_one_release_admits_several() {
    let (server, mut c) = start();
    c.call(permits("A", 1)).grant();
    let mut heavy = block(&server, waiting("H", 8));
    assert_busy(c.call(permits("B", 1)));
    let mut light = [("B", 5), ("C", 3), ("D", 1)].map(|(o, w)| block(&server, waiting(o, w)));
    assert_eq!(weights(&mut c, "waiters"), [8, 5, 3, 1]);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    heavy.receive().grant();
    assert_eq!(c.call("LOCK.RELEASE k H"), 0);
    light[..2]
        .iter_mut()
        .for_each(|it| _ = it.receive().grant());
    assert_lock(&mut c, "k", &["B", "C"], &["D"]);
}

#[test]
fn a_reentry_and_a_downgrade_keep_the_weight() {
    let (_server, mut c) = start();
    c.call(permits("A", 3)).grant();
    assert_mentions(&c.call(permits("A", 4)).expect_error("WRONGMODE"), "weight");
    assert_eq!(c.call(permits("A", 3)).grant().holds, 2);
    assert_eq!(c.call(permits("A", 1)).grant().holds, 3);
    c.ok("LOCK.DOWNGRADE k A");
    assert_eq!(weights(&mut c, "holders"), [3]);
    assert_busy(c.call(permits("B", 6)));
    c.call(permits("B", 5)).grant();
}

#[test]
fn an_exclusive_holder_has_every_permit() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call(permits("A", 8)).grant().holds, 2);
    assert_eq!(c.lock_info("k").mode, "exclusive");
    assert_eq!(weights(&mut c, "holders"), [1]);
}

#[test]
fn readers_without_a_limit_get_in_beside_any_weight() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000 SHARED LIMIT 100000 WEIGHT 100000")
        .grant();
    assert_busy(c.call("LOCK.ACQUIRE k B 90000 SHARED"));
    c.ok("LOCK.DOWNGRADE k A");
    c.call("LOCK.ACQUIRE k B 90000 SHARED").grant();
    c.ok("DEBUG RELOAD");
    assert_eq!(weights(&mut c, "holders"), [100000, 1]);
}

#[test]
fn the_weight_is_part_of_what_identifies_a_place() {
    let (server, mut c) = start();
    c.call(permits("A", 8)).grant();
    let _twins = [(); 2].map(|()| block(&server, waiting("B", 2)));
    c.call(waiting("B", 3)).expect_error("WRONGMODE");
    assert_lock(&mut c, "k", &["A"], &["B"]);
}

/// Each client goes on until all have had their grants, so one that starved would time out.
#[test]
#[serial(busy)]
fn a_mix_of_the_lightest_and_the_heaviest_starves_neither() {
    const GRANTS: i64 = 200;
    let (server, _) = start();
    let clients = [1, 1, 1, 1, 1, 1, 8, 8];
    let (in_use, unfinished) = (AtomicI64::new(0), AtomicI64::new(clients.len() as i64));
    thread::scope(|scope| {
        for (owner, weight) in clients.into_iter().enumerate() {
            let (mut c, in_use, unfinished) = (server.connect(), &in_use, &unfinished);
            scope.spawn(move || {
                for grants in (1..100 * GRANTS).take_while(|_| unfinished.load(SeqCst) > 0) {
                    c.call(waiting(&owner.to_string(), weight)).grant();
                    assert!(in_use.fetch_add(weight, SeqCst) + weight <= 8);
                    assert_eq!(c.call("PING"), "PONG");
                    in_use.fetch_sub(weight, SeqCst);
                    assert_eq!(c.call(format!("LOCK.RELEASE k {owner}")), 0);
                    unfinished.fetch_sub((grants == GRANTS).into(), SeqCst);
                }
                assert_eq!(unfinished.load(SeqCst), 0, "somebody starves");
            });
        }
    });
}
