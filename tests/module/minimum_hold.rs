//! RELEASE with AFTER.

use crate::support::*;

/// A takes k, and releases it with `AFTER after_ms`. Returns the token.
fn leave_remainder(c: &mut Connection, mode: &str, after_ms: i64) -> i64 {
    let token = c
        .call(format!("LOCK.ACQUIRE k A 200000 {mode}"))
        .grant()
        .token;
    assert_eq!(c.call(format!("LOCK.RELEASE k A after {after_ms}")), 0);
    token
}

fn tokens(c: &mut Connection) -> Vec<i64> {
    c.lock_info("k").holders.iter().map(|it| it.token).collect()
}

#[test]
fn the_lock_stays_taken_for_the_time_given_whether_that_is_before_or_after_the_deadline() {
    for after_ms in [90000, 900000] {
        let (_server, mut c) = start();
        let token = leave_remainder(&mut c, "", after_ms);
        let info = c.lock_info("k");
        assert_eq!((&*info.mode, info.holder_count), ("exclusive", 1));
        assert_eq!((info.holders[0].token, info.holders[0].holds), (token, 0));
        assert_fresh(info.holders[0].ttl_ms, after_ms);
        assert_fresh(c.call("PTTL k").int() - 1, after_ms);
        for owner in ["A", "B"] {
            assert_busy(c.call(format!("LOCK.ACQUIRE k {owner} 90000")));
        }
    }
}

#[test]
fn it_is_final() {
    let (_server, mut c) = start();
    let token = leave_remainder(&mut c, "", 90000);
    let before = digest(&mut c);
    for late in [
        "RENEW k A 900000",
        "RENEW k A 900000 TOKEN #",
        "ACQUIRE k A 900000 TOKEN #",
        "ACQUIRE k A 900000 HOLDS 2",
        "DOWNGRADE k A",
        "RELEASE k A",
        "RELEASE k A HOLDS 0 TOKEN # AFTER 900000",
    ] {
        let late = late.replace('#', &token.to_string());
        assert_mentions(
            &c.call(format!("LOCK.{late}")).expect_error("NOTHELD"),
            "AFTER",
        );
    }
    assert_eq!(c.call(format!("LOCK.CHECK k {token}")), 0);
    assert_eq!(digest(&mut c), before);
}

#[test]
fn it_does_nothing_unless_the_last_hold_is_dropped_and_the_time_is_not_zero() {
    let (server, mut c) = start();
    c.pipeline(["LOCK.ACQUIRE k A 90000"; 2]);
    let deadline_before = deadline(&mut c, "k");
    assert_eq!(c.call("LOCK.RELEASE k A AFTER 900000"), 1);
    assert_eq!(deadline(&mut c, "k"), deadline_before);
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k B AFTER 900000"), 0);
    assert_busy(b.receive());
    assert_eq!(c.call("LOCK.RELEASE k A AFTER 0"), 0);
    assert_free(&mut c, "k");
    assert_eq!(c.info_int("lock_minimum_holds"), 0);
}

#[test]
fn waiters_are_served_when_it_ends_and_that_is_no_lapse() {
    let (server, mut c) = start_with("notify-keyspace-events Kd");
    let mut subscriber = server.connect();
    subscriber.call("SUBSCRIBE __keyspace@0__:k");
    c.call("LOCK.ACQUIRE k A 900000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    let released_at = now_ms(&mut c);
    c.transaction(["LOCK.RELEASE k A AFTER 150", "PERSIST k"]);
    b.receive().grant();
    assert!(now_ms(&mut c) >= released_at + 150);
    let events = [(); 3].map(|()| subscriber.receive().items()[2].text());
    assert_eq!(events, ["lock.acquire", "lock.release", "lock.acquire"]);

    assert_eq!(c.call("LOCK.RELEASE k B AFTER 5"), 0);
    wait_until("the server has collected it", || c.call("DBSIZE") == 0);
    let counters = ["lock_releases", "lock_minimum_holds", "lock_lapses"];
    assert_eq!(counters.map(|name| c.info_int(name)), [2, 2, 0]);
}

#[test]
fn neither_the_longest_lease_nor_a_closed_connection_limits_it() {
    let (server, mut c) = start_with("lock.max-lease-ms 90000");
    let mut a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    assert_eq!(a.call(format!("LOCK.RELEASE k A AFTER {MAX_MS}")), 0);
    close(&server, a);
    assert_busy(c.call("LOCK.ACQUIRE k B 90000 WAIT 20"));
    let remainder = &c.lock_info("k").holders[0];
    assert!(!remainder.ephemeral);
    assert_fresh(remainder.ttl_ms, MAX_MS);
}

#[test]
fn in_a_shared_lock_the_owner_can_come_in_again_beside_what_it_left() {
    let (_server, mut c) = start();
    let mode = "SHARED LIMIT 5 WEIGHT 2";
    let first = leave_remainder(&mut c, mode, 90000);
    let second = c.call(format!("LOCK.ACQUIRE k A 90000 {mode}")).grant();
    assert!(second.token > first && second.holds == 1);
    assert_lock(&mut c, "k", &["A", "A"], &[]);
    assert_busy(c.call(format!("LOCK.ACQUIRE k B 90000 {mode}")));
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_eq!(tokens(&mut c), [first]);
}

#[test]
fn a_break_removes_just_the_entries_that_it_names() {
    let (server, mut c) = start();
    let replica = server.start_replica();
    let [one, two] = [(); 2].map(|()| leave_remainder(&mut c, "SHARED", 90000));
    let mut acquire = |owner| {
        c.call(format!("LOCK.ACQUIRE k {owner} 90000 SHARED"))
            .grant()
            .token
    };
    let (other, three) = (acquire("B"), acquire("A"));
    let mut assert_breaks = |whom: String, broken: &[i64], left: &[i64]| {
        let reply = c.call(format!("LOCK.BREAK k {whom}"));
        let tokens_broken = reply.items().iter().map(|pair| pair.items()[1].int());
        assert_eq!(Vec::from_iter(tokens_broken), broken);
        replica.wait_for_sync_with(&server);
        assert_eq!(tokens(&mut c), left);
        assert_eq!(tokens(&mut replica.connect()), left);
    };
    assert_breaks(format!("TOKEN {one}"), &[one], &[two, other, three]);
    assert_breaks("OWNER A".into(), &[two, three], &[other]);
}

#[test]
fn observe_the_scan_for_an_owner_and_the_deadlock_search_skip_it() {
    let (server, mut c) = start();
    leave_remainder(&mut c, "", 90000);
    assert_eq!(c.call("LOCK.OBSERVE k").items()[0], 0);
    assert_eq!(c.call("LOCK.SCAN 0").items()[1].texts(), ["k"]);
    assert_eq!(c.call("LOCK.SCAN 0 OWNER A").items()[1].texts(), [""; 0]);
    c.call("LOCK.ACQUIRE j B 90000").grant();
    let _a = block(&server, "LOCK.ACQUIRE j A 90000 WAIT 50000 DETECT");
    assert_busy(c.call("LOCK.ACQUIRE k B 90000 WAIT 10 DETECT"));
}
