//! `lock.quorum-nodes 3` by itself, with which no node founds a group alone.

use holdfast_testkit::Builder;

use super::rig::*;
use crate::support::*;

fn one_of_three() -> Builder {
    node().config("lock.quorum-nodes 3")
}

#[test]
fn a_new_group_needs_two_nodes_and_then_grants_any_lease() {
    let mut pair = Group::unformed(&[one_of_three()]);
    let text = assert_refuses(&pair[0], "too-few-replicas");
    assert_mentions(&text, "lock.quorum-nodes");
    pair.add(one_of_three(), 0);
    pair.wait_until_formed(0, &[1]);
    let day = pair[0].connect().call("LOCK.ACQUIRE k A 86400000").grant();
    assert_eq!(day.ttl_ms, 86_400_000);
}

#[test]
fn a_primary_that_lost_its_disk_refuses_until_both_replicas_reach_it() {
    let mut trio = Group::start(&one_of_three(), 3);
    let token = hold(&trio[0], "k");
    trio.cut_links();
    trio[0].lose_disk();
    trio[0].restart();
    assert_refuses(&trio[0], "too-few-replicas");
    trio.link(1).heal();
    wait_for_info(&trio[0], "group_id", &info(&trio[1], "group_id"));
    assert_refuses(&trio[0], "too-few-replicas");
    trio.link(2).heal();
    assert_kept(&trio[0], "k", token);
}

#[test]
fn force_lets_one_node_begin() {
    let alone = one_of_three().start();
    force(&alone, "too-few-replicas");
    assert_free(&alone, "k");
}
