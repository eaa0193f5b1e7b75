//! Nodes that return after a reboot, without what they had not synced.

use std::time::{Duration, Instant};

use holdfast_testkit::{Server, wait_until};

use super::rig::*;
use crate::support::*;

/// A grant that no node has been made to sync, since its lease is within the bound.
fn hold_unsynced(primary: &Server, key: &str, lease_ms: i64) -> i64 {
    let mut c = primary.connect();
    c.call(format!("LOCK.ACQUIRE {key}:first A {lease_ms}"))
        .grant();
    c.call(format!("LOCK.ACQUIRE {key} A {lease_ms}"))
        .grant()
        .token
}

fn reboot(server: &mut Server) {
    server.lose_power_at(|lengths| *lengths.start());
    server.restart();
}

#[test]
fn each_node_loses_power_in_turn_and_nothing_pauses() {
    for replicas in [&[1][..], &[1, 2]] {
        let mut group = Group::of(1 + replicas.len());
        for node in (0..=replicas.len()).rev() {
            let key = format!("k{node}");
            let token = hold_unsynced(&group[0], &key, 60_000);
            reboot(&mut group[node]);
            group.wait_until_formed(0, replicas);
            assert_eq!(info(&group[0], "grace_left_ms"), "0");
            assert_kept(&group[0], &key, token);
        }
    }
}

#[test]
fn a_primary_loses_power_and_its_replica_takes_over_without_a_pause() {
    let mut pair = Group::of(2);
    let token = hold_unsynced(&pair[0], "k", 60_000);
    pair[0].lose_power();
    pair.hand_over(1);
    pair[0].restart();
    assert_kept(&pair[1], "k", token);
    pair.wait_until_formed(1, &[0]);
}

#[test]
fn after_all_lose_power_a_lost_lease_is_waited_out_and_a_long_one_is_kept() {
    const LEASE: u64 = 1500;
    let mut trio = Group::of(3);
    let kept = hold(&trio[0], "kept");
    let sent = Instant::now();
    let lost = hold_unsynced(&trio[0], "k", LEASE as i64);
    trio.lose_all_power();
    let mut b = trio[0].connect();
    let next = b.call(wait_to_acquire("k", "B")).grant();
    assert!(sent.elapsed() >= Duration::from_millis(LEASE));
    assert!(next.token > lost);
    assert_kept(&trio[0], "kept", kept);
}

#[test]
fn a_whole_journal_that_lagged_does_not_make_up_for_a_gap_in_the_one_that_confirmed() {
    let mut trio = Group::of(3);
    trio.link(1).cut();
    hold_unsynced(&trio[0], "k", 60_000);
    trio[2].lose_power_at(|lengths| *lengths.start());
    trio.fail_over();
    trio[2].restart();
    wait_for_reason(&trio[1], "grace");
    assert!(trio[1].connect().call(acquire("k", "B")).is_nil());
}

#[test]
fn a_gap_is_remembered_through_a_second_restart() {
    let mut pair = Group::of(2);
    hold_unsynced(&pair[0], "k", 60_000);
    pair[0].kill();
    reboot(&mut pair[1]);
    let mut c = pair[1].connect();
    wait_until("the journal is open", || {
        c.info_int("lock_journal_bytes") > 0
    });
    pair[1].shut_down();
    pair.promote(1);
    pair[1].restart();
    wait_for_reason(&pair[1], "grace");
}
