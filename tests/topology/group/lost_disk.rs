//! Nodes that return without their files.

use super::rig::*;
use crate::support::*;

#[test]
fn a_primary_that_lost_its_disk_gets_its_locks_back_from_its_replicas() {
    for replicas in [&[1][..], &[1, 2]] {
        let mut group = Group::of(1 + replicas.len());
        let (token, id) = (hold(&group[0], "k"), info(&group[0], "group_id"));
        group[0].lose_disk();
        group[0].restart();
        wait_for_info(&group[0], "group_id", &id);
        assert_kept(&group[0], "k", token);
        group.wait_until_formed(0, replicas);
    }
}

#[test]
fn a_new_group_that_has_granted_nothing_yields_to_an_old_member_that_comes_late() {
    let mut trio = Group::of(3);
    let (token, id) = (hold(&trio[0], "k"), info(&trio[0], "group_id"));
    trio.cut_links();
    trio[0].lose_disk();
    trio[0].restart();
    wait_for_reason(&trio[0], "none");
    trio.link(1).heal();
    wait_for_info(&trio[0], "group_id", &id);
    // Its own old vote went with its disk.
    assert_refuses(&trio[0], "too-few-replicas");
    trio.link(2).heal();
    assert_kept(&trio[0], "k", token);
}

#[test]
fn a_new_group_that_has_granted_takes_the_old_members_locks_on_free_keys_and_their_floor() {
    const FLOOR: i64 = 1 << 51;
    let mut trio = Group::of(3);
    trio[0].connect().call(format!("LOCK.TOKENFLOOR {FLOOR}"));
    hold(&trio[0], "taken");
    let token = hold(&trio[0], "k");
    trio.cut_links();
    trio[0].lose_disk();
    trio[0].restart();
    let mut c = trio[0].connect();
    c.call(acquire("taken", "B")).grant();
    trio.heal_links();
    trio.wait_until_formed(0, &[1, 2]);
    assert_kept(&trio[0], "k", token);
    assert_eq!(c.lock_info("taken").owners(), ["B"]);
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn a_replica_of_three_that_lost_its_disk_replaces_its_old_self() {
    let mut trio = Group::of(3);
    let (token, old) = (hold(&trio[0], "k"), id_of(&trio[1]));
    trio[1].lose_disk();
    trio[1].restart();
    assert_kept(&trio[0], "k", token);
    trio.wait_until_formed(0, &[1, 2]);
    assert_eq!(member(&trio[0], &old), None);
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn a_replica_that_lost_its_disk_does_not_vote_for_what_it_had_confirmed() {
    let mut trio = Group::of(3);
    trio.link(1).cut();
    let token = hold(&trio[0], "k");
    trio[2].lose_disk();
    trio.fail_over();
    trio[2].restart();
    trio[2].wait_for_sync_with(&trio[1]);
    assert_refuses(&trio[1], "too-few-replicas");
    trio[0].restart();
    assert_kept(&trio[1], "k", token);
}

#[test]
fn a_pair_whose_replica_lost_its_disk_refuses_until_force() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    pair[1].lose_disk();
    pair[1].restart();
    wait_for_info(&pair[1], "following", "1");
    assert_refuses(&pair[0], "too-few-replicas");
    force(&pair[0], "too-few-replicas");
    pair.wait_until_formed(0, &[1]);
    assert_kept(pair.fail_over(), "k", token);
}
