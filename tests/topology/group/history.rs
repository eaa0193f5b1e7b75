//! The history is the same on whichever node is the primary.

use holdfast_testkit::{Connection, Reply, SentinelGroup, Server, wait_for, wait_until};

use super::rig::Group;
use crate::resharding::{each_way, move_tag_to};
use crate::support::*;

/// Once the node has recovered.
fn history(primary: &Server, key: &str) -> Reply {
    let mut c = primary.connect();
    wait_for("it answers", || {
        Some(c.call(["LOCK.HISTORY", key])).filter(|it| it.error_code() != Some("NOQUORUM"))
    })
}

fn long_key(number: usize) -> String {
    format!("{number:0500}")
}

/// Half a megabyte of history, once they end.
fn acquire_long_keys(batch: usize) -> String {
    let keys = Vec::from_iter((1000 * batch..).take(1000).map(long_key));
    format!("LOCK.MACQUIRE 1000 {} A 90000", keys.join(" "))
}

fn lock_and_release(c: &mut Connection, owner: &str) {
    c.call(acquire("k", owner)).grant();
    assert_eq!(c.call(format!("LOCK.RELEASE k {owner}")), 0);
}

#[test]
fn after_a_lapse_a_break_a_flush_and_a_failover_the_new_primary_tells_each_story() {
    let mut group = SentinelGroup::start();
    let mut c = group.nodes[0].connect();
    c.call("LOCK.ACQUIRE nightly slow 50").grant();
    c.call(wait_to_acquire("nightly", "stuck")).grant();
    c.call("LOCK.BREAK nightly OWNER stuck").items();
    c.call(acquire("nightly", "unlucky")).grant();
    c.ok("FLUSHDB");
    c.call(acquire("nightly", "survivor")).grant();
    let told = history(&group.nodes[0], "nightly");
    let stories = [
        "survivor held",
        "unlucky flushed",
        "stuck broken",
        "slow lapsed",
    ];
    assert_eq!(told.endings(), stories);
    let replica = group.nodes[1].connect().call("LOCK.HISTORY nightly");
    replica.expect_error("READONLY");

    group.nodes[0].kill();
    let primary = &group.nodes[group.wait_for_new_primary(0)];
    wait_until("the new primary has it all", || {
        let retold = history(primary, "nightly");
        let ended = |it: &Reply| it.field("grants").items()[1..].to_vec();
        retold.field("since-ms") == told.field("since-ms") && ended(&retold) == ended(&told)
    });
    assert_eq!(primary.connect().call("LOCK.RELEASE nightly survivor"), 0);
    assert_eq!(
        history(primary, "nightly").endings()[0],
        "survivor released"
    );
}

#[test]
fn it_outlives_every_disk_that_it_began_on() {
    let mut group = Group::of(3);
    let since = history(&group[0], "k").field("since-ms").int();
    // One entry then ends more grants than a file holds.
    for batch in 0..3 {
        group[0].connect().call(acquire_long_keys(batch)).grants();
    }
    group[0].connect().ok("FLUSHALL");
    let mut expected = Vec::new();
    for (primary, next) in [(0, 1), (1, 2), (2, 0)] {
        group[next].lose_disk();
        lock_and_release(&mut group[primary].connect(), &format!("missed-by-{next}"));
        expected.insert(0, format!("missed-by-{next} released"));
        group[next].restart();
        group.wait_until_formed(primary, &[next, 3 - primary - next]);
        group.hand_over(next);
        wait_until("it has the whole history", || {
            *history(&group[next], "k").field("since-ms") == since
        });
        assert_eq!(history(&group[next], "k").endings(), expected);
        group.wait_until_formed(next, &[primary, 3 - primary - next]);
    }
    for key in (0..3000).step_by(97).map(long_key) {
        assert!(history(&group[0], &key).endings()[0].ends_with(" flushed"));
    }
}

#[test]
fn a_replica_with_a_full_history_gives_up_its_oldest_part_for_what_it_has_missed() {
    let mut group = Group::start(&node().config("lock.history-mb 2"), 3);
    let flood = [acquire_long_keys(0), "FLUSHALL".into()];
    let fill = |primary: &Server| {
        let mut c = primary.connect();
        flood.iter().cycle().take(40).for_each(|it| _ = c.call(it));
    };
    fill(&group[0]);
    group[1].kill();
    fill(&group[0]);
    lock_and_release(&mut group[0].connect(), "missed");
    group[1].restart();
    group.wait_until_formed(0, &[1, 2]);
    group.hand_over(1);
    wait_until("it has the newest part", || {
        history(&group[1], "k").endings() == ["missed released"]
    });
}

#[test]
fn a_lock_that_leaves_with_its_slot_has_moved_and_goes_on_at_the_target() {
    let cluster = two_shards(0);
    for (way, tag) in each_way(&cluster) {
        let key = format!("{tag}k");
        hold(&cluster.nodes[0], &key);
        move_tag_to(&cluster, tag, way, 1);
        assert_eq!(history(&cluster.nodes[1], &key).endings(), ["A held"]);
        assert_eq!(cluster.connect(1).call(["LOCK.RELEASE", &key, "A"]), 0);
        assert_eq!(history(&cluster.nodes[1], &key).endings(), ["A released"]);
        wait_until("the source tells what it had", || {
            let left_behind = cluster.connect(0).call(["LOCK.SHARDHISTORY", &key]);
            left_behind.endings() == ["A moved"]
        });
    }
}
