//! A slot's locks move from one group's journal to another's. Node 0 is the source, node 1 the target,
//! and nodes 2 and 3 are their replicas.

use holdfast_testkit::{Cluster, args, is_formed, wait_until};

use crate::resharding::{Way, each_way, hold_after_snapshot, move_tag_to};
use crate::support::*;

/// Makes a shard recover from its journals. It takes the primary, and returns the next one.
type Event = fn(&mut Cluster, usize) -> usize;

fn restart(cluster: &mut Cluster, primary: usize) -> usize {
    cluster.nodes[primary].restart();
    cluster.wait_until_formed();
    primary
}

fn fail_over(cluster: &mut Cluster, primary: usize) -> usize {
    let replica = cluster.replicas_of(primary)[0];
    cluster.fail_over(replica);
    cluster.wait_until_formed();
    replica
}

/// Locks go to the target, which recovers. Their slots come back without the locks that were released
/// there, and the source recovers: only its journal can say that those had left.
fn assert_each_lock_is_at_one_end(replicas: usize, event: Event) {
    let mut cluster = two_shards(replicas);
    let stays_away = (Way::Classic, "{f}");
    let held = Vec::from_iter(each_way(&cluster).chain([stays_away]).map(|(way, tag)| {
        let [token, _] = ["k", "gone"].map(|it| hold(&cluster.nodes[0], &format!("{tag}{it}")));
        move_tag_to(&cluster, tag, way, 1);
        (way, tag, token)
    }));
    let returning = &held[..held.len() - 1];

    let target = event(&mut cluster, 1);
    for (_, tag, token) in &held {
        assert_kept(&cluster.nodes[target], &format!("{tag}k"), *token);
    }
    for &(way, tag, _) in returning {
        let release = format!("LOCK.RELEASE {tag}gone A");
        assert_eq!(cluster.connect(target).call(release), 0);
        move_tag_to(&cluster, tag, way, 0);
    }

    let source = event(&mut cluster, 0);
    for (_, tag, token) in returning {
        assert_kept(&cluster.nodes[source], &format!("{tag}k"), *token);
        assert_free(&cluster.nodes[source], &format!("{tag}gone"));
    }
    let keys = cluster.connect(source).call("DBSIZE");
    assert_eq!(keys, returning.len() as i64);
}

#[test]
fn a_restart_of_either_end_loses_no_moved_lock_and_brings_none_back() {
    assert_each_lock_is_at_one_end(0, restart);
}

#[test]
fn a_failover_of_either_end_loses_no_moved_lock_and_brings_none_back() {
    assert_each_lock_is_at_one_end(1, fail_over);
}

#[test]
fn both_ends_of_a_half_moved_slot_restart() {
    let mut cluster = two_shards(0);
    let keys = ["{b}moved", "{b}stayed"];
    let tokens = keys.map(|key| hold(&cluster.nodes[0], key));
    let slot = cluster.slot_of("{b}");
    cluster.begin_move(slot, 1).migrate(keys[0]);
    for node in &mut cluster.nodes {
        node.connect().ok("CLUSTER SAVECONFIG");
        node.restart();
    }
    cluster.wait_until_formed();
    for (node, key) in [(1, keys[0]), (0, keys[1])] {
        assert_eq!(cluster.connect(node).call("KEYS *").texts(), [key]);
    }
    cluster.move_slot(slot, 1);
    for (key, token) in keys.into_iter().zip(tokens) {
        assert_kept(&cluster.nodes[1], key, token);
    }
}

#[test]
fn the_locks_of_a_slot_that_was_taken_without_its_keys_do_not_return() {
    let mut cluster = two_shards(0);
    hold(&cluster.nodes[0], "{b}k");
    let slot = cluster.slot_of("{b}");
    let mut thief = cluster.connect(1);
    thief.ok(format!(
        "CLUSTER SETSLOT {slot} IMPORTING {}",
        cluster.id(0)
    ));
    thief.ok(format!("CLUSTER SETSLOT {slot} NODE {}", cluster.id(1)));
    cluster.wait_for_move(slot, 1);
    let mut c = cluster.connect(0);
    wait_until("the key is deleted", || c.call("DBSIZE") == 0);
    cluster.move_slot(slot, 0);
    restart(&mut cluster, 0);
    assert_free(&cluster.nodes[0], "{b}k");
}

#[test]
fn a_target_that_refuses_takes_no_lock_until_it_can_confirm() {
    let mut cluster = two_shards(2);
    let token = hold(&cluster.nodes[0], "{b}k");
    let slot = cluster.slot_of("{b}");
    _ = cluster.begin_move(slot, 1);
    cluster.nodes[3].kill();
    cluster.nodes[5].kill();
    set_timeout(&cluster.nodes[1], SHORT_TIMEOUT);
    wait_for_reason(&cluster.nodes[1], "too-few-replicas");
    let (mut source, port) = (cluster.connect(0), cluster.nodes[1].port());
    let migrate = args!["MIGRATE", "127.0.0.1", port, "{b}k", 0, TIMEOUT];
    source.call(migrate).expect_error("ERR");
    assert_eq!(source.lock_info("{b}k").owners(), ["A"]);
    assert_eq!(cluster.connect(1).call("DBSIZE"), 0);

    set_timeout(&cluster.nodes[1], TIMEOUT);
    cluster.nodes[3].restart();
    cluster.nodes[5].restart();
    wait_for_info(&cluster.nodes[1], "members_present", "3");
    cluster.move_slot(slot, 1);
    assert_kept(&cluster.nodes[1], "{b}k", token);
}

#[test]
fn what_holders_do_while_the_slot_is_copied_outlives_a_restart_of_the_target() {
    let mut cluster = two_shards(0);
    let held = Vec::from_iter(each_way(&cluster).map(|(way, tag)| {
        let source = &cluster.nodes[0];
        hold(source, &format!("{tag}gone"));
        if way == Way::Atomic {
            hold_after_snapshot(&cluster, tag);
        }
        let token = hold(source, &format!("{tag}k"));
        let release = format!("LOCK.RELEASE {tag}gone A");
        assert_eq!(source.connect().call(release), 0);
        match way {
            Way::Classic => move_tag_to(&cluster, tag, way, 1),
            Way::Atomic => {
                cluster.nodes[1].resume();
                cluster.wait_for_move(cluster.slot_of(tag), 1);
            }
        }
        (tag, token)
    }));
    restart(&mut cluster, 1);
    for (tag, token) in held {
        assert_kept(&cluster.nodes[1], &format!("{tag}k"), token);
        assert_free(&cluster.nodes[1], &format!("{tag}gone"));
    }
}

#[test]
fn a_primary_that_gives_its_last_slot_away_joins_the_targets_group() {
    let mut cluster = two_shards(0);
    let slot = cluster.slot_of("{b}");
    // Node 1 takes over all of node 0's other slots, which are empty.
    let others = format!("0 {} {} 8191", slot - 1, slot + 1);
    let take = ["DEL", "ADD"].map(|verb| format!("CLUSTER {verb}SLOTSRANGE {others}"));
    cluster.connect(1).transaction(take);
    let mut source = cluster.connect(0);
    source.ok("CONFIG SET cluster-allow-replica-migration yes");
    cluster.wait_for_move(0, 1);
    let token = hold(&cluster.nodes[0], "{b}k");
    cluster.begin_move(slot, 1).migrate("{b}k");
    let finish = format!("CLUSTER SETSLOT {slot} NODE {}", cluster.id(1));
    cluster.connect(1).ok(finish);
    wait_until("the source has joined", || {
        is_formed(&cluster.nodes[1], [&cluster.nodes[0]])
    });
    assert_kept(&cluster.nodes[1], "{b}k", token);
    cluster.wait_until_formed();
    cluster.nodes[1].kill();
    cluster.connect(0).ok("CLUSTER FAILOVER TAKEOVER");
    assert_kept(&cluster.nodes[0], "{b}k", token);
}
