//! Failovers that the test carries out itself, the unlucky ones included.

use std::time::Instant;

use holdfast_testkit::wait_until;

use super::group::*;
use crate::support::LONG;

#[test]
fn the_usual_failover_pauses_nothing_and_keeps_the_lock() {
    let mut group = Group::settled();
    let token = group.connect(0).call(acquire("k", "A")).grant().token;
    group.link(2).cut();
    group.sync(1, 0);
    group.nodes[0].kill();
    let mut c = group.promote(1);
    c.call(acquire("free", "B")).expect_error("NOQUORUM");
    group.follow(2, 1);
    wait_for_reason(&mut c, "none");
    assert_eq!(c.call(acquire("k", "A")).grant().token, token);
    assert!(c.call(acquire("k", "B")).is_nil());
    assert!(c.call(acquire("free", "B")).grant().token > token);
}

/// Makes a grant that only node 2 confirms, and replaces the primary with node 1. Returns the grant's
/// token, and a moment before the promotion.
fn promote_lagging_replica(group: &mut Group) -> (i64, Instant) {
    group.link(1).cut();
    let token = group.connect(0).call(acquire("k", "A")).grant().token;
    group.nodes[0].kill();
    let before = Instant::now();
    group.promote(1);
    (token, before)
}

/// The primary lacks the grant, so it must wait for the grace period from `before`.
#[track_caller]
fn assert_slow_path(group: &Group, primary: usize, before: Instant, lost_token: i64) {
    let wait = format!("{} WAIT {LONG}", acquire("k", "B"));
    assert!(group.connect(primary).call(wait).grant().token > lost_token);
    assert!(before.elapsed() >= GRACE);
}

#[test]
fn a_lagging_replica_that_is_promoted_waits_out_the_lease_that_it_lacks() {
    let mut group = Group::settled();
    let (token, before) = promote_lagging_replica(&mut group);
    let mut c = group.connect(1);
    group.follow(2, 1);
    assert_slow_path(&group, 1, before, token);
    assert_eq!(c.info_int("sync_full"), 1);
    assert!(calls(&mut group.connect(2), "lock.vouch") > 0);
}

#[test]
fn a_partial_resync_just_after_a_full_one_proves_nothing() {
    let mut group = Group::settled();
    let (token, before) = promote_lagging_replica(&mut group);
    let mut c = group.connect(1);
    group.follow(2, 1);
    group.sync(2, 1);
    c.ok("CONFIG RESETSTAT");
    group.follow(2, 1);
    assert_slow_path(&group, 1, before, token);
    assert_eq!(c.info_int("sync_partial_ok"), 1);
}

#[test]
fn a_replica_is_unclean_by_its_primarys_grace_period_and_whatever_its_acl_says() {
    let mut group = Group::settled();
    let (token, before) = promote_lagging_replica(&mut group);
    let mut replica = group.connect(2);
    replica.ok("CONFIG SET lock.quorum-nodes 0 lock.grace-ms 0");
    group.follow(2, 1);
    replica.ok("ACL SETUSER default -@all");
    assert_slow_path(&group, 1, before, token);
}

#[test]
fn a_primary_that_restarts_empty_waits_out_its_own_leases() {
    let mut group = Group::settled_with(&node().config("save \"\""));
    let token = group.connect(0).call(acquire("k", "A")).grant().token;
    let before = Instant::now();
    group.nodes[0].kill();
    group.nodes[0].restart();
    assert_slow_path(&group, 0, before, token);
}

#[test]
fn a_deposed_primary_confirms_nothing() {
    let mut group = Group::settled();
    let mut old = group.connect(0);
    group.stall_links();
    let mut new = group.promote(1);
    group.follow(2, 1);
    old.call(acquire("k", "A")).expect_error("UNCONFIRMED");
    new.call(format!("{} WAIT {LONG}", acquire("k", "B")))
        .grant();
    old.call(acquire("k", "A")).expect_error("NOQUORUM");
}

#[test]
fn the_failover_command_hands_over_with_a_reply_held_and_keeps_the_lock() {
    let mut group = Group::settled();
    let (mut holder, mut admin) = (group.connect(0), group.connect(0));
    let target = format!("127.0.0.1 {}", group.nodes[1].port());
    group.stall_links();
    holder.send(acquire("k", "A"));
    wait_until("it is granted", || admin.call("EXISTS k") == 1);
    let token = admin.lock_info("k").holders[0].token;
    admin.ok(format!("FAILOVER TO {target}"));
    group.heal_links();
    let mut c = group.connect(1);
    wait_for_reason(&mut c, "none");
    group.follow(2, 1);
    assert_eq!(c.call(acquire("k", "A")).grant().token, token);
}
