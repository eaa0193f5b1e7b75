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

/// A histogram's pairs, in their order.
fn histogram(c: &mut Connection, name: &str) -> Vec<(String, i64)> {
    let field = c.info_field(&format!("lock_{name}_histogram_us")).unwrap();
    let pairs = field.split(',').map(|pair| pair.split_once('=').unwrap());
    pairs
        .map(|(name, n)| (name.into(), n.parse().unwrap()))
        .collect()
}

/// Asserts that a histogram has just one time, in the right buckets, and returns it.
#[track_caller]
fn only_time_in(c: &mut Connection, name: &str) -> i64 {
    let pairs = histogram(c, name);
    let [buckets @ .., count, (_, micros)] = &pairs[..] else {
        panic!("{pairs:?}");
    };
    assert_eq!((count, buckets.len()), (&("count".into(), 1), 21));
    for (bound, count) in buckets {
        let bound: i64 = bound.strip_prefix("le_").unwrap().parse().unwrap();
        assert_eq!(*count, i64::from(*micros <= bound), "{pairs:?}");
    }
    *micros
}

fn now_us(c: &mut Connection) -> i64 {
    let time = c.call("TIME").texts();
    time[0].parse::<i64>().unwrap() * 1_000_000 + time[1].parse::<i64>().unwrap()
}

#[test]
fn a_wait_and_a_hold_each_fall_in_their_buckets() {
    let (server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    let_pass(&mut c, 30);
    c.call("LOCK.ACQUIRE k A 90000").grant();
    c.call("LOCK.RENEW k A 90000").int();
    assert_eq!(c.call("LOCK.RELEASE k A"), 1);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    // The hand-off happens in the same microsecond as the release.
    let next = b.receive().grant();
    assert_eq!(only_time_in(&mut c, "hold"), next.token - token);
    assert_eq!(only_time_in(&mut c, "wait") / 1000, next.waited_ms);
    assert!(histogram(&mut c, "confirm").iter().all(|it| it.1 == 0));
}

#[test]
fn a_hold_is_timed_although_its_token_owes_nothing_to_the_clock() {
    let (_server, mut c) = start();
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    let before = now_us(&mut c);
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let_pass(&mut c, 30);
    assert_eq!(c.call("LOCK.RELEASE k A AFTER 90000"), 0);
    let at_most = now_us(&mut c) - before + 1000;
    assert!((30_000..=at_most).contains(&only_time_in(&mut c, "hold")));
}

/// Moves most counters, and the histograms of waits and holds.
fn contend(server: &Server, c: &mut Connection, key: &str) {
    c.call(format!("LOCK.ACQUIRE {key} A 90000")).grant();
    assert_busy(c.call(format!("LOCK.ACQUIRE {key} B 90000")));
    let mut b = block(server, format!("LOCK.ACQUIRE {key} B 90000 WAIT 50000"));
    assert_eq!(c.call(format!("LOCK.RELEASE {key} A")), 0);
    b.receive().grant();
    c.call(format!("LOCK.BREAK {key} ALL"));
}

#[test]
fn resetstat_zeroes_every_count_each_time_and_leaves_the_gauges() {
    let (server, mut c) = start();
    let counts = |c: &mut Connection| {
        let info = c.call("INFO lock").text();
        let lines = info.lines().filter(|line| !line.contains("floor"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    c.call("LOCK.ACQUIRE held A 90000").grant();
    let _waiter = block(&server, "LOCK.ACQUIRE held B 90000 WAIT 50000");
    c.ok("CONFIG RESETSTAT");
    let zeroed = counts(&mut c);
    assert_eq!((counters(&mut c), c.info_int("lock_waiters")), ([0; 10], 1));
    for _ in 0..3 {
        contend(&server, &mut c, "k");
        assert_ne!(counts(&mut c), zeroed);
        contend(&server, &mut c, "k");
        c.ok("CONFIG RESETSTAT");
        assert_eq!(counts(&mut c), zeroed);
    }
}

#[test]
fn what_follows_resetstat_is_counted_however_soon_it_comes() {
    let (server, mut c) = start();
    contend(&server, &mut c, "before");
    let_pass(&mut c, A_FEW_TICKS_MS);
    c.pipeline(["CONFIG RESETSTAT", "LOCK.ACQUIRE after A 90000"]);
    assert_eq!(counters(&mut c), [1, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn nothing_but_resetstat_resets() {
    let (server, mut c) = start();
    contend(&server, &mut c, "k");
    let counted = counters(&mut c);
    for command in [
        "FLUSHALL",
        "DEBUG RELOAD",
        "CLIENT PAUSE 200 WRITE",
        "CONFIG SET replica-serve-stale-data no",
        "ACL SETUSER default -lock.statsmark",
    ] {
        c.ok(command);
        assert_eq!(counters(&mut c), counted, "{command}");
    }
    c.ok("CONFIG RESETSTAT");
    assert_eq!(counters(&mut c), [0; 10]);
}

#[test]
fn an_idle_module_does_not_look_for_a_reset_and_still_counts_what_follows_one() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.info_int("lock_grants"), 1);
    c.ok("CONFIG RESETSTAT");
    let_pass(&mut c, A_FEW_TICKS_MS);
    // A look would have left the mark again.
    assert!(!c.call("INFO commandstats").text().contains("lock."));

    c.call("DEL k");
    let_pass(&mut c, A_FEW_TICKS_MS);
    let counts = ["lock_grants", "lock_destroyed"].map(|name| c.info_int(name));
    assert_eq!(counts, [0, 1]);
}

#[test]
fn the_shortest_lease_is_one_that_has_been_renewed_as_it_was_granted() {
    let (_server, mut c) = start_with("lock.max-lease-ms 80000");
    let token = c.call("LOCK.ACQUIRE k A 50000").grant().token;
    let reentry = |linger| format!("LOCK.ACQUIRE k A 60000 TOKEN {token} EPHEMERAL {linger}");
    for (request, shortest) in [
        ("LOCK.ACQUIRE k A 40000", 0),
        ("LOCK.RENEW k A 90000 CLAMP", 80000),
        (&reentry(0), 60000),
        (&reentry(70000), 60000),
        ("LOCK.RENEW k A 70000", 60000),
        ("LOCK.RENEW k B 10", 60000),
        (&reentry(3000), 3000),
    ] {
        c.call(request);
        assert_eq!(c.info_int("lock_shortest_lease_ms"), shortest, "{request}");
    }
    assert_eq!(c.info_int("lock_max_lease_ms"), 80000);
}
