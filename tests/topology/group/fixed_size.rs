//! `lock.quorum-nodes 3` with `lock.grace-ms`, for disks that do not outlive their nodes.

use std::time::{Duration, Instant};

use holdfast_testkit::{Builder, wait_for_members, wait_until};

use super::rig::*;
use crate::support::*;

/// Its grace period outlasts the test, so a grant shows that there was none.
fn one_of(nodes: usize) -> Builder {
    let grace = LONG + TIMEOUT;
    node().config(format!(
        "lock.quorum-nodes {nodes}\nlock.max-lease-ms {LONG}\nlock.grace-ms {grace}"
    ))
}

fn founded() -> Group {
    let trio = Group::unformed(&vec![one_of(3); 3]);
    force(&trio[0], "founding");
    trio.wait_until_formed(0, &[1, 2]);
    trio
}

#[test]
fn a_new_group_needs_most_nodes_and_then_the_grace_period_or_force() {
    let mut trio = Group::unformed(&[one_of(3)]);
    let text = assert_refuses(&trio[0], "too-few-replicas");
    assert_mentions(&text, "lock.quorum-nodes");
    trio[0].connect().call("LOCK.RECOVER FORCE").int();
    assert_refuses(&trio[0], "too-few-replicas");

    // It has forgotten that it was forced.
    trio[0].restart();
    trio.add(one_of(3), 0);
    assert_mentions(&assert_refuses(&trio[0], "founding"), "lock.grace-ms");
    let left = trio[0].connect().info_int("lock_cannot_grant_ms");
    assert!((LONG / 2..=LONG + TIMEOUT).contains(&left));
    force(&trio[0], "founding");
    assert_free(&trio[0], "k");
}

#[test]
fn each_node_loses_its_disk_in_turn_and_nothing_pauses() {
    let mut trio = founded();
    let token = hold(&trio[0], "k");
    for node in [2, 1, 0] {
        trio[node].lose_disk();
        trio[node].restart();
        assert_kept(&trio[0], "k", token);
        trio.wait_until_formed(0, &[1, 2]);
    }
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn a_primary_that_lost_its_disk_grants_nothing_while_it_is_cut_off() {
    let mut trio = founded();
    let token = hold(&trio[0], "k");
    trio.cut_links();
    trio[0].lose_disk();
    trio[0].restart();
    assert_refuses(&trio[0], "too-few-replicas");
    trio.heal_links();
    assert_kept(&trio[0], "k", token);
}

#[test]
fn once_most_disks_are_lost_the_old_leases_are_waited_out() {
    const GRACE: Duration = Duration::from_millis(3000);
    let mut trio = founded();
    trio.link(2).cut();
    let lost = trio[0].connect().call("LOCK.ACQUIRE k A 1000").grant();
    let before = Instant::now();
    for node in 0..3 {
        trio[node].kill();
        let times = "lock.max-lease-ms 1000\nlock.quorum-timeout-ms 2000\nlock.grace-ms 3000";
        trio[node].append_config(times);
    }
    (0..2).for_each(|node| trio[node].lose_disk());
    trio.heal_links();
    (0..3).for_each(|node| trio[node].restart());
    wait_for_reason(&trio[0], "none");
    assert!(before.elapsed() >= GRACE);
    let next = trio[0].connect().call("LOCK.ACQUIRE k B 1000").grant();
    assert!(next.token > lost.token);
    wait_for_members(&trio[0], 3);
}

#[test]
fn the_list_does_not_shrink_for_nodes_that_stop_and_one_node_never_goes_on_alone() {
    let mut trio = founded();
    let token = hold(&trio[0], "k");
    trio[2].shut_down();
    assert_kept(&trio[0], "k", token);
    trio[1].shut_down();
    assert_refuses(&trio[0], "too-few-replicas");
    assert_eq!(info(&trio[0], "members"), "3");
    trio[1].restart();
    assert_kept(&trio[0], "k", token);
    assert_refuses(trio.fail_over(), "too-few-replicas");
}

#[test]
fn it_is_turned_on_raised_to_five_and_turned_off_while_the_group_grants() {
    let mut group = Group::of(3);
    let old = group[0]
        .connect()
        .call(format!("LOCK.ACQUIRE k A {}", 2 * LONG));
    let token = old.grant().token;
    let set_and_check = |group: &Group, nodes: usize, settings: &str| {
        for node in (0..nodes).rev() {
            group[node].connect().ok(format!("CONFIG SET {settings}"));
        }
        assert_kept(&group[0], "k", token);
    };
    let times = format!("lock.max-lease-ms {LONG} lock.grace-ms {}", LONG + TIMEOUT);
    set_and_check(&group, 3, &format!("lock.quorum-nodes 3 {times}"));
    // No client may count on more than the grace period covers.
    let again = group[0].connect().call(acquire("k", "A")).grant();
    assert_eq!(again.ttl_ms, LONG);

    set_and_check(&group, 3, "lock.quorum-nodes 5");
    (0..2).for_each(|_| _ = group.add(one_of(5), 0));
    group.wait_until_formed(0, &[1, 2, 3, 4]);
    (3..5).for_each(|node| group[node].shut_down());
    set_and_check(&group, 3, "lock.quorum-nodes 3");
    group.wait_until_formed(0, &[1, 2]);
    set_and_check(&group, 3, "lock.quorum-nodes 0 lock.grace-ms 0");
    assert_kept(group.fail_over(), "k", token);
}

#[test]
fn a_primary_whose_founders_vanish_refuses_and_founds_once_they_return() {
    // The last stays throughout, but can be no founder.
    let reader = one_of(3).config("replica-priority 0");
    let trio = Group::unformed(&[one_of(3), one_of(3), reader]);
    let mut c = trio[0].connect();
    wait_until("both replicas call", || {
        let clients = c.call("CLIENT LIST").text();
        clients.matches("cmd=lock.follow").count() == 2
    });
    wait_for_reason(&trio[0], "founding");
    trio.link(1).stall();
    assert_eq!(c.call("LOCK.RECOVER FORCE"), 1);
    trio.link(1).cut();
    assert_refuses(&trio[0], "too-few-replicas");
    trio.heal_links();
    assert_free(&trio[0], "k");
}
