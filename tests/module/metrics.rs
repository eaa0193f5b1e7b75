//! `INFO lock`.

use crate::support::*;

const COUNTERS: [&str; 10] = [
    "grants",
    "reentries",
    "refusals",
    "renewals",
    "releases",
    "lapses",
    "notheld",
    "breaks",
    "timeouts",
    "deadlocks",
];

fn counters(c: &mut Connection) -> [i64; 10] {
    COUNTERS.map(|name| c.info_int(&format!("lock_{name}")))
}

#[test]
fn each_outcome_moves_its_own_counter_and_no_other() {
    let (_server, mut c) = start();
    let mut expected = [0; 10];
    for (command, moved) in [
        ("LOCK.ACQUIRE k A 90000", "grants"),
        ("LOCK.ACQUIRE k A 90000", "reentries"),
        ("LOCK.ACQUIRE k B 90000", "refusals"),
        ("LOCK.ACQUIRE k B 90000 ORFAIL", "refusals"),
        ("LOCK.ACQUIRE k C 90000 WAIT 1", "timeouts"),
        ("LOCK.ACQUIRE k A 0", ""),
        ("LOCK.INFO k", ""),
        ("LOCK.RENEW k A 200000", "renewals"),
        ("LOCK.RENEW k B 90000", "notheld"),
        ("LOCK.RELEASE k B", "notheld"),
        ("LOCK.RELEASE k A HOLDS 0", "releases"),
        ("LOCK.MACQUIRE 2 x y A 90000", "grants grants"),
        ("LOCK.BREAK x ALL", "breaks"),
        ("LOCK.BREAK x ALL", ""),
    ] {
        c.call(command);
        for name in moved.split_whitespace() {
            expected[COUNTERS
                .iter()
                .position(|&counter| counter == name)
                .unwrap()] += 1;
        }
        assert_eq!(counters(&mut c), expected, "{command}");
    }
}

#[test]
fn a_lapse_is_counted_once_whoever_notices_it() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE abandoned A 5").grant();
    wait_until("the server has collected it", || c.call("DBSIZE") == 0);
    assert_eq!(c.info_int("lock_lapses"), 1);
    c.call("LOCK.ACQUIRE awaited A 50").grant();
    c.call("LOCK.ACQUIRE awaited B 90000 WAIT 50000").grant();
    assert_eq!(c.info_int("lock_lapses"), 2);
    c.call("LOCK.ACQUIRE shared R1 90000 SHARED").grant();
    lapsed_grant(&mut c, "shared", "R2", "SHARED");
    c.call("LOCK.RENEW shared R2 90000").expect_error("NOTHELD");
    assert_eq!(c.info_int("lock_lapses"), 3);
}

#[test]
fn the_gauges_follow_the_waiters_and_the_percentiles_their_waits() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.info_int("lock_tracked_keys"), 0);
    let mut b = block(&server, "LOCK.MACQUIRE 2 j k B 90000 WAIT 50000");
    assert_eq!(
        (c.info_int("lock_waiters"), c.info_int("lock_tracked_keys")),
        (1, 2)
    );
    assert_eq!(c.info_int("lock_wait_max_us"), 0);
    let_pass(&mut c, 50);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let waited_us = b.receive().grants()[0].waited_ms * 1000;
    for field in ["p50", "p99", "p999", "max"] {
        let us = c.info_int(&format!("lock_wait_{field}_us"));
        assert!(
            (us - waited_us).abs() < waited_us / 5,
            "{field}: {us} for {waited_us}"
        );
    }
    assert_eq!(
        (c.info_int("lock_waiters"), c.info_int("lock_tracked_keys")),
        (0, 0)
    );
}

#[test]
fn the_floors_lead_over_the_clock_is_reported() {
    let (_server, mut c) = start();
    assert_eq!(c.info_int("lock_floor_lead_ms"), 0);
    let ahead = (now_ms(&mut c) + 90000) * 1000;
    assert_eq!(c.call(format!("LOCK.TOKENFLOOR {ahead}")), ahead);
    assert_eq!(c.info_int("lock_token_floor"), ahead);
    assert_fresh(c.info_int("lock_floor_lead_ms"), 90000);
    assert_mentions(&c.call("INFO lock").text(), "lock_floor_lead_ms:");
}
