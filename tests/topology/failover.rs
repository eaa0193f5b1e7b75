//! What a failover keeps, what it can lose, and how confirmation tells the two apart.

use std::time::{Duration, Instant};

use holdfast_testkit::{SentinelGroup, Server};

use crate::support::{LONG, Pair, queue_up};

#[test]
fn without_grace_a_lost_grant_lets_a_second_holder_in_with_a_higher_token() {
    let mut pair = Pair::start(Server::builder());
    pair.cut_replication();
    let lost = pair
        .primary
        .connect()
        .call(format!("LOCK.ACQUIRE k A {LONG}"))
        .grant();
    let mut c = pair.fail_over();
    assert!(c.call("LOCK.ACQUIRE k B 9000").grant().token > lost.token);
    c.call("LOCK.RENEW k A 9000").expect_error("NOTHELD");
    assert_eq!(c.call(format!("LOCK.CHECK k {}", lost.token)), 0);
}

#[test]
fn with_grace_the_next_holder_waits_out_a_lost_lease() {
    let mut pair = Pair::with_grace(1500);
    pair.cut_replication();
    let sent = Instant::now();
    let lost = pair.primary.connect().call("LOCK.ACQUIRE k A 1500").grant();
    let next = pair
        .fail_over()
        .call(format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}"))
        .grant();
    assert!(sent.elapsed() >= Duration::from_millis(1500));
    assert!(next.token > lost.token);
}

#[test]
fn a_lost_release_keeps_the_lock_only_until_its_lease_ends() {
    let mut pair = Pair::start(Server::builder());
    let mut old = pair.primary.connect();
    let first = old.call("LOCK.ACQUIRE k A 1500").grant();
    pair.cut_replication();
    old.call("LOCK.RELEASE k A");
    let next = pair
        .fail_over()
        .call(format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}"))
        .grant();
    // Both tokens are the one machine's time in microseconds.
    assert!(next.token - first.token >= 1_499_000);
}

#[test]
fn only_a_grant_that_reached_the_replica_is_confirmed() {
    let mut pair = Pair::start(Server::builder());
    let mut old = pair.primary.connect();
    let kept = old.call(format!("LOCK.ACQUIRE kept A {LONG}")).grant();
    assert_eq!(old.call(format!("WAIT 1 {LONG}")), 1);
    pair.link.stall();
    old.call(format!("LOCK.ACQUIRE lost A {LONG}")).grant();
    assert_eq!(old.call("WAIT 1 100"), 0);
    pair.link.cut();

    let mut c = pair.fail_over();
    assert_eq!(c.lock_info("kept").holders[0].token, kept.token);
    assert_eq!(c.lock_info("lost").mode, "free");
}

#[test]
fn a_cut_off_primary_confirms_no_hand_off_renewal_or_resent_acquire() {
    let pair = Pair::start(Server::builder());
    let mut a = pair.primary.connect();
    a.call(format!("LOCK.ACQUIRE k A {LONG}")).grant();
    let mut b = queue_up(
        &pair.primary,
        "k",
        format!("LOCK.ACQUIRE k B {LONG} WAIT {LONG}"),
    );
    pair.replica.wait_for_sync_with(&pair.primary);
    pair.link.stall();
    assert_eq!(a.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
    assert_eq!(b.call("WAIT 1 100"), 0);
    // Neither of these changes the lock, since the lease is shorter than what is left.
    for command in ["LOCK.ACQUIRE k B 1000 HOLDS 1", "LOCK.RENEW k B 1000"] {
        let mut fresh = pair.primary.connect();
        assert_eq!(fresh.call(command).error_code(), None);
        assert_eq!(fresh.call("WAIT 1 100"), 0, "after {command}");
    }
}

#[test]
fn a_holder_keeps_its_grant_when_sentinel_replaces_a_dead_primary() {
    let mut group = SentinelGroup::start();
    let mut old = group.nodes[0].connect();
    let token = old.call(format!("LOCK.ACQUIRE k A {LONG}")).grant().token;
    assert_eq!(old.call(format!("WAIT 2 {LONG}")), 2);
    group.nodes[0].kill();

    let primary = &group.nodes[group.wait_for_new_primary(0)];
    let mut b = queue_up(primary, "k", format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}"));
    let mut a = primary.connect();
    assert!(a.call(format!("LOCK.RENEW k A {LONG} TOKEN {token}")).int() >= LONG - 1);
    assert_eq!(a.call(format!("LOCK.RELEASE k A TOKEN {token}")), 0);
    assert!(b.receive().grant().token > token);
}
