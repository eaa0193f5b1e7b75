//! `lock.quorum-nodes 1`: each primary is a group of one, and a failover keeps only the stream.

use std::time::{Duration, Instant};

use holdfast_testkit::{Builder, FakeClock};

use super::rig::*;
use crate::support::*;

fn alone() -> Builder {
    node().config("lock.quorum-nodes 1")
}

/// A holds `kept` on both nodes, and the replica gets nothing more.
fn cut_off(replica: Builder) -> (Group, i64) {
    let pair = Group::unformed(&[alone(), replica]);
    let token = hold(&pair[0], "kept");
    pair.sync(1);
    pair.cut_links();
    (pair, token)
}

#[test]
fn nothing_waits_for_a_replica_and_a_transaction_may_acquire() {
    let (pair, _) = cut_off(alone());
    pair[0].connect().transaction([acquire("k", "A")]).items()[0].grant();
    assert_eq!(info(&pair[0], "members"), "1");
    for node in [0, 1] {
        assert_eq!(info(&pair[node], "warning"), "none");
    }
}

#[test]
fn a_failover_keeps_what_the_stream_had_and_lets_a_second_holder_in_with_a_higher_token() {
    let (mut pair, kept) = cut_off(alone());
    let lost = hold(&pair[0], "k");
    assert_kept(pair.fail_over(), "kept", kept);
    assert!(assert_free(&pair[1], "k") > lost);
    let renewal = pair[1].connect().call("LOCK.RENEW k A 9000");
    renewal.expect_error("NOTHELD");
}

#[test]
fn with_grace_ms_the_next_holder_waits_out_a_lost_lease() {
    let (mut pair, _) = cut_off(alone().config("lock.grace-ms 1500"));
    let lost = pair[0].connect().call("LOCK.ACQUIRE k A 1500").grant();
    let before = Instant::now();
    let mut c = pair.fail_over().connect();
    assert!(c.call(wait_to_acquire("k", "B")).grant().token > lost.token);
    assert!(before.elapsed() >= Duration::from_millis(1500));
}

#[test]
fn lost_writes_and_a_slow_clock_make_a_token_fall_until_the_floor_is_raised() {
    let clock = FakeClock::new(-3600);
    let (mut pair, kept) = cut_off(clock.drive(alone()));
    let lost = hold(&pair[0], "k");
    assert!((kept + 1..lost).contains(&assert_free(pair.fail_over(), "k")));
    let floor = pair[1].connect().call(format!("LOCK.TOKENFLOOR {lost}"));
    assert_eq!(floor, lost);
    assert!(assert_free(&pair[1], "k") > lost);
}

#[test]
fn an_old_primary_that_is_promoted_again_does_not_go_back_to_its_own_journal() {
    let mut pair = Group::unformed(&[alone(), alone()]);
    hold(&pair[0], "released");
    pair.sync(1);
    pair.hand_over(1);
    assert_eq!(pair[1].connect().call("LOCK.RELEASE released A"), 0);
    let token = hold(&pair[1], "k");
    pair[0].wait_for_sync_with(&pair[1]);
    pair.hand_over(0);
    assert_kept(&pair[0], "k", token);
    assert_free(&pair[0], "released");
}

#[test]
fn a_replica_that_has_not_opted_out_takes_over_from_a_primary_that_has() {
    let mut pair = Group::unformed(&[alone(), node()]);
    let token = hold(&pair[0], "k");
    pair.sync(1);
    assert_kept(pair.fail_over(), "k", token);
}

#[test]
fn opting_out_ends_held_replies_and_keeps_the_locks_and_so_does_opting_in_again() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    pair.stall_links();
    let mut held = block(&pair[0], &acquire("held", "A"));
    let mut c = pair[0].connect();
    c.ok("CONFIG SET lock.quorum-nodes 1");
    held.receive().expect_error("UNCONFIRMED");
    assert_kept(&pair[0], "k", token);
    let later = hold(&pair[0], "later");

    c.ok("CONFIG SET lock.quorum-nodes 0");
    pair.heal_links();
    pair.wait_until_formed(0, &[1]);
    assert_kept(pair.fail_over(), "later", later);
    assert_kept(&pair[1], "k", token);
}
