//! How the list of members follows the nodes that come and go.

use std::fs;

use holdfast_testkit::{Server, module_path, wait_for_members, wait_until};

use super::rig::*;
use crate::support::*;

#[test]
fn a_lone_server_grows_to_five_nodes_while_it_grants_and_then_needs_three() {
    let mut group = Group::of(1);
    let token = hold(&group[0], "k");
    for _ in 0..4 {
        group.add(node(), 0);
        assert_kept(&group[0], "k", token);
    }
    group.wait_until_formed(0, &[1, 2, 3, 4]);
    wait_for_info(&group[0], "failures_tolerated", "2");
    group.stall_links();
    let mut held = block(&group[0], &acquire("new", "A"));
    group.link(3).heal();
    // A second connection from that node, beside its half-open first, is no second member.
    wait_for_info(&group[3], "following", "1");
    group.link(3).stall();
    group.follow(3, 0);
    wait_for_info(&group[3], "following", "1");
    assert_held(&group[0], &mut held);
    group.link(4).heal();
    held.receive().grant();
}

#[test]
fn five_nodes_are_scaled_down_to_one_while_it_grants() {
    let mut group = Group::of(5);
    let token = hold(&group[0], "k");
    for node in [4, 3, 2, 1] {
        group[node].shut_down();
        assert_kept(&group[0], "k", token);
    }
    wait_for_members(&group[0], 1);
    group[0].restart();
    assert_kept(&group[0], "k", token);
}

#[test]
fn a_replica_that_stops_keeps_its_place_for_a_restart() {
    let mut trio = Group::of(3);
    let id = id_of(&trio[2]);
    trio[2].shut_down();
    wait_for_member(&trio[0], &id, "left");
    wait_for_members(&trio[0], 3);
    trio[2].restart();
    wait_for_member(&trio[0], &id, "present");
}

#[test]
fn a_silent_member_is_dropped_only_from_an_even_count() {
    let mut group = Group::of(4);
    let ids = [2, 3].map(|node| id_of(&group[node]));
    group[3].kill();
    group.wait_until_formed(0, &[1, 2]);
    assert_eq!(member(&group[0], &ids[1]), None);
    group[2].kill();
    wait_for_member(&group[0], &ids[0], "silent");
    wait_for_members(&group[0], 3);
    assert_eq!(info(&group[0], "warning"), "no-failure-tolerated");
    let cure = format!("LOCK.FORGET {}", ids[0]);
    assert_mentions(&info(&group[0], "warning_text"), &cure);
}

#[test]
fn a_newcomer_replaces_a_frozen_replica_and_carries_the_next_failover() {
    let mut trio = Group::of(3);
    let (token, frozen) = (hold(&trio[0], "k"), id_of(&trio[2]));
    trio[2].pause();
    let new = trio.add(node(), 0);
    assert_kept(&trio[0], "k", token);
    trio.wait_until_formed(0, &[1, new]);
    assert_eq!(member(&trio[0], &frozen), None);
    trio[2].kill();
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn all_three_nodes_are_replaced_in_turn() {
    let mut group = Group::of(3);
    let token = hold(&group[0], "k");
    for (old, replicas) in [(1, [2, 3]), (2, [3, 4])] {
        group[old].shut_down();
        group.add(node(), 0);
        group.wait_until_formed(0, &replicas);
    }
    group[0].kill();
    group.hand_over(3);
    group.add(node(), 3);
    group.wait_until_formed(3, &[4, 5]);
    assert_kept(&group[3], "k", token);
}

#[test]
fn a_replica_of_priority_0_follows_but_confirms_nothing_until_its_priority_is_raised() {
    let mut group = Group::of(2);
    let reader = group.add(node().config("replica-priority 0"), 0);
    wait_for_info(&group[reader], "following", "1");
    wait_for_members(&group[0], 2);
    group.link(1).stall();
    let mut held = block(&group[0], &acquire("k", "A"));
    group.sync(reader);
    assert_held(&group[0], &mut held);
    assert_eq!(info(&group[reader], "is_member"), "0");
    group.heal_links();
    held.receive().grant();

    let mut c = group[reader].connect();
    c.ok("CONFIG SET replica-priority 100");
    group.wait_until_formed(0, &[1, reader]);
    c.ok("CONFIG SET replica-priority 0");
    group.wait_until_formed(0, &[1]);
}

#[test]
fn a_server_whose_only_replica_has_priority_0_is_alone_and_that_replica_cannot_take_over() {
    let mut group = Group::unformed(&[node(), node().config("replica-priority 0")]);
    wait_for_info(&group[1], "following", "1");
    let replies = group[0].connect().transaction([acquire("k", "A")]);
    let token = replies.items()[0].grant().token;
    group.promote(1);
    assert_refuses(&group[1], "too-few-replicas");
    assert_kept(&group[0], "k", token);
}

#[test]
fn a_chained_replica_joins_upstream_confirms_and_follows_a_failover() {
    let mut chain = Group::of(2);
    let last = chain.add(node(), 1);
    chain.wait_until_formed(0, &[1, last]);
    chain[1].pause();
    let token = hold(&chain[0], "k");
    chain[0].kill();
    chain[1].resume();
    chain.promote(1);
    assert_kept(&chain[1], "k", token);
}

#[test]
fn a_chained_replica_goes_on_confirming_when_the_replica_above_it_dies() {
    let mut chain = Group::of(2);
    let last = chain.add(node(), 1);
    chain.sync(last);
    chain.wait_until_formed(0, &[1, last]);
    chain[1].kill();
    let mut c = chain[last].connect();
    wait_until("its own link is down", || {
        c.info_field("master_link_status").unwrap() == "down"
    });
    assert_free(&chain[0], "k");
}

#[test]
fn a_replica_that_is_given_to_another_primary_leaves_its_group_and_takes_no_lock_along() {
    const FLOOR: i64 = 1 << 51;
    let mut pair = Group::of(2);
    pair[0].connect().call(format!("LOCK.TOKENFLOOR {FLOOR}"));
    let (token, old_id) = (hold(&pair[0], "k"), id_of(&pair[1]));
    // A group that has recovered once takes no newcomer's locks.
    let mut other = node().start();
    assert_free(&other, "first");
    other.restart();
    let follow = format!("REPLICAOF 127.0.0.1 {}", other.port());
    pair[1].connect().ok(follow);

    wait_for_members(&other, 2);
    assert_ne!(id_of(&pair[1]), old_id);
    assert!(assert_free(&other, "k") > FLOOR);
    wait_for_members(&pair[0], 1);
    pair[0].restart();
    assert_kept(&pair[0], "k", token);
}

#[test]
fn a_copy_of_a_members_files_is_another_node() {
    let mut group = Group::of(2);
    let copy = group.add(node().config("replica-priority 0"), 0);
    let journal = |server: &Server, half| {
        let name = format!("holdfast-{}-{half}.journal", server.port());
        server.dir().join(name)
    };
    group[copy].lose_disk();
    group[1].kill();
    for half in ['a', 'b'] {
        fs::copy(journal(&group[1], half), journal(&group[copy], half)).unwrap();
    }
    group[copy].append_config("replica-priority 100");
    group[copy].restart();
    wait_for_info(&group[copy], "following", "1");
    assert_refuses(&group[0], "too-few-replicas");
    group[1].restart();
    group.wait_until_formed(0, &[1, copy]);
}

#[test]
fn a_module_that_is_loaded_late_forms_its_group() {
    let bare = Server::builder().without_module();
    let mut trio = Group::unformed(&vec![bare; 3]);
    let (module, timeout) = (module_path().to_str().unwrap(), TIMEOUT.to_string());
    for node in [2, 1, 0] {
        let load = ["MODULE", "LOAD", module, "quorum-timeout-ms", &timeout];
        // The server refuses while it loads a snapshot.
        wait_until("the module loads", || {
            trio[node].connect().call(load) == "OK"
        });
    }
    trio.wait_until_formed(0, &[1, 2]);
    let token = hold(&trio[0], "k");
    assert_kept(trio.fail_over(), "k", token);
}
