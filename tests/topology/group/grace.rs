//! The grace period of a group: no new grant, while known holders go on.

use holdfast_testkit::wait_for_members;

use super::rig::*;
use crate::support::*;

/// A pair that has lost power, and pauses for a minute. A holds `k`, and shares `read`.
fn in_grace() -> (Group, i64) {
    let mut pair = Group::of(2);
    let mut c = pair[0].connect();
    c.call("LOCK.ACQUIRE bound A 60000").grant();
    c.call(acquire("read", "A") + " SHARED").grant();
    let token = hold(&pair[0], "k");
    pair.lose_all_power();
    wait_for_reason(&pair[0], "grace");
    (pair, token)
}

#[test]
fn every_lock_is_busy_and_the_error_and_the_log_say_why() {
    let (pair, _) = in_grace();
    let mut c = pair[0].connect();
    for request in [
        "LOCK.ACQUIRE free B 9000",
        "LOCK.ACQUIRE free B 9000 WAIT 20",
        "LOCK.ACQUIRE free B 9000 SHARED LIMIT 5",
        "LOCK.ACQUIRE read B 9000 SHARED",
        "LOCK.MACQUIRE 2 x y B 9000",
    ] {
        assert!(c.call(request).is_nil(), "{request}");
        let text = c.call(format!("{request} ORFAIL")).expect_error("LOCKED");
        assert_mentions(&text, "grace");
    }
    assert!((1..=70_000).contains(&c.info_int("lock_grace_left_ms")));
    assert!((1..=70_000).contains(&c.info_int("lock_cannot_grant_ms")));
    wait_for_log(&pair[0], "(grace)");
}

#[test]
fn a_stored_holder_re_enters_only_by_showing_that_it_knows_of_its_grant() {
    let (pair, token) = in_grace();
    let mut c = pair[0].connect();
    for request in [
        "LOCK.ACQUIRE k A 9000",
        "LOCK.ACQUIRE k A 9000 HOLDS 1",
        "LOCK.MACQUIRE 1 k A 9000",
    ] {
        c.call(request).expect_error("TRYAGAIN");
    }
    assert_eq!(c.lock_info("k").holders[0].holds, 1);
    for (option, holds) in [("HOLDS 2".into(), 2), (format!("TOKEN {token}"), 3)] {
        let grant = c.call(format!("LOCK.ACQUIRE k A 9000 {option}")).grant();
        assert_eq!((grant.token, grant.holds), (token, holds));
    }
}

#[test]
fn a_holder_renews_and_releases_and_waiters_are_served_in_order_once_force_ends_it() {
    let (pair, token) = in_grace();
    let [mut b, mut c] = ["B", "C"].map(|it| queue_up(&pair[0], "k", wait_to_acquire("k", it)));
    let mut a = pair[0].connect();
    assert!(a.call(format!("LOCK.RENEW k A {}", 2 * LONG)).int() > LONG);
    assert_eq!(a.call("LOCK.RELEASE k A"), 0);
    let lock = a.lock_info("k");
    assert_eq!((lock.holder_count, lock.queue()), (0, vec!["B", "C"]));

    assert_eq!(a.call("LOCK.RECOVER FORCE"), 1);
    let first = b.receive().grant();
    assert!(first.token > token);
    assert_eq!(first.ttl_ms, LONG);
    assert_eq!(b.call("LOCK.RELEASE k B"), 0);
    assert!(c.receive().grant().token > first.token);
    wait_for_members(&pair[0], 2);
}

#[test]
fn it_outlives_a_failover() {
    let (mut pair, token) = in_grace();
    let renew = format!("LOCK.RENEW k A 1 TOKEN {token}");
    pair[0].connect().call(&renew).int();
    let mut c = pair.fail_over().connect();
    assert!(c.call(&renew).int() > 0);
    assert!(c.call(acquire("free", "B")).is_nil());
}

#[test]
fn grace_ms_delays_only_the_founding_and_no_restart_or_failover() {
    let node = node().config(format!("lock.grace-ms {LONG}"));
    let mut pair = Group::unformed(&[node.clone(), node]);
    force(&pair[0], "grace");
    wait_for_members(&pair[0], 2);
    let token = hold(&pair[0], "k");
    pair[0].restart();
    assert_kept(&pair[0], "k", token);
    assert_kept(pair.fail_over(), "k", token);
}
