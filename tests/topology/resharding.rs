//! Slots that move while their locks are held and awaited.
//!
//! Slots go from node 0 to node 1, whose replica, if any, is node 3. A test that calls
//! [`each_way`] uses MIGRATE, and then the atomic migration on the servers that have it.

use holdfast_testkit::{Cluster, Connection, Holder, Reply, Server, wait_until};

use crate::support::{LONG, node, queue_up, two_shards};

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Classic,
    Atomic,
}

/// Each way that the servers know, with a tag of its own whose slot is on node 0.
pub fn each_way(cluster: &Cluster) -> impl Iterator<Item = (Way, &'static str)> {
    let atomic = cluster.has_atomic_moves().then_some((Way::Atomic, "{c}"));
    [(Way::Classic, "{b}")].into_iter().chain(atomic)
}

fn move_tag(cluster: &Cluster, tag: &str, way: Way) {
    move_tag_to(cluster, tag, way, 1);
}

pub fn move_tag_to(cluster: &Cluster, tag: &str, way: Way, node: usize) {
    match way {
        Way::Classic => cluster.move_slot(cluster.slot_of(tag), node),
        Way::Atomic => cluster.move_slot_atomically(cluster.slot_of(tag), node),
    }
}

/// A key's holders, without the fields that differ from node to node or moment to moment.
fn holders(server: &Server, key: &str) -> Vec<Holder> {
    let mut c = server.connect();
    c.ok("READONLY");
    let lasting = |holder| Holder {
        ttl_ms: 0,
        age_ms: 0,
        client_id: None,
        ..holder
    };
    c.lock_info(key).holders.into_iter().map(lasting).collect()
}

#[track_caller]
fn assert_target_and_its_replica_have(cluster: &Cluster, key: &str, expected: &[Holder]) {
    cluster.nodes[3].wait_for_sync_with(&cluster.nodes[1]);
    for node in [1, 3] {
        assert_eq!(
            holders(&cluster.nodes[node], key),
            expected,
            "{key} on node {node}"
        );
    }
}

fn asking(c: &mut Connection, request: &str) -> Reply {
    c.ok("ASKING");
    c.call(request)
}

#[test]
fn holders_move_with_their_counts_tokens_and_deadlines() {
    let cluster = two_shards(1);
    for (way, tag) in each_way(&cluster) {
        let mut source = cluster.connect(0);
        for _ in 0..2 {
            source.call(format!("LOCK.ACQUIRE {tag}x A {LONG}")).grant();
        }
        for reader in ["R1", "R2"] {
            source
                .call(format!(
                    "LOCK.ACQUIRE {tag}y {reader} {LONG} SHARED LIMIT 2"
                ))
                .grant();
        }
        let keys = [format!("{tag}x"), format!("{tag}y")];
        let before = keys.each_ref().map(|key| holders(&cluster.nodes[0], key));
        move_tag(&cluster, tag, way);

        let mut target = cluster.connect(1);
        for (key, expected) in keys.iter().zip(&before) {
            assert_target_and_its_replica_have(&cluster, key, expected);
            assert!(
                target
                    .call(format!("LOCK.ACQUIRE {key} B 9000 SHARED"))
                    .is_nil()
            );
        }
        source
            .call(format!("LOCK.RELEASE {tag}x A"))
            .expect_error("MOVED");
        assert_eq!(target.call(format!("LOCK.RELEASE {tag}x A")), 1);
    }
}

#[test]
fn a_moved_lock_raises_the_floor_of_the_target_and_its_replica() {
    let cluster = two_shards(1);
    let mut floor = 1_i64 << 51;
    for (way, tag) in each_way(&cluster) {
        floor += 1000;
        let mut source = cluster.connect(0);
        assert_eq!(source.call(format!("LOCK.TOKENFLOOR {floor}")), floor);
        let token = source
            .call(format!("LOCK.ACQUIRE {tag}x A {LONG}"))
            .grant()
            .token;
        move_tag(&cluster, tag, way);
        cluster.nodes[3].wait_for_sync_with(&cluster.nodes[1]);
        assert!(cluster.connect(3).info_int("lock_token_floor") >= token);
        let mut target = cluster.connect(1);
        assert_eq!(target.call(format!("LOCK.RELEASE {tag}x A")), 0);
        assert!(
            target
                .call(format!("LOCK.ACQUIRE {tag}x B 9000"))
                .grant()
                .token
                > token
        );
    }
}

#[test]
fn waiters_are_told_to_try_again_and_the_source_grants_nothing() {
    let cluster = two_shards(0);
    for (way, tag) in each_way(&cluster) {
        let key = format!("{tag}x");
        let mut source = cluster.connect(0);
        source.call(format!("LOCK.ACQUIRE {key} A {LONG}")).grant();
        let requests = [
            format!("LOCK.ACQUIRE {key} B {LONG} WAIT {LONG}"),
            format!("LOCK.ACQUIRE {key} R {LONG} WAIT {LONG} SHARED"),
        ];
        let waiters = requests
            .clone()
            .map(|r| queue_up(&cluster.nodes[0], &key, r));
        let grants = source.info_int("lock_grants");
        move_tag(&cluster, tag, way);
        for mut waiter in waiters {
            waiter.receive().expect_error("TRYAGAIN");
        }
        assert_eq!(source.info_int("lock_grants"), grants);
        assert_eq!(source.info_int("lock_waiters"), 0);
        wait_until("the source has dropped the key", || {
            source.call("DBSIZE") == 0
        });

        let mut b = queue_up(&cluster.nodes[1], &key, requests[0].clone());
        assert_eq!(cluster.connect(1).call(format!("LOCK.RELEASE {key} A")), 0);
        b.receive().grant();
    }
}

/// No key moves and none is deleted, so nothing announces that the slot has left.
#[test]
fn a_waiter_for_a_free_key_learns_that_its_slot_has_left() {
    let in_grace = node().module_args(format!("grace-ms {LONG}"));
    let cluster = Cluster::start_with(&in_grace, 2, 0);
    for (way, tag) in each_way(&cluster) {
        let key = format!("{tag}x");
        let request = format!("LOCK.ACQUIRE {key} B 9000 WAIT {LONG}");
        let mut b = queue_up(&cluster.nodes[0], &key, request);
        move_tag(&cluster, tag, way);
        b.receive().expect_error("TRYAGAIN");
    }
}

#[test]
fn a_release_does_not_grant_an_macquire_whose_other_key_the_target_now_serves() {
    let cluster = two_shards(0);
    let (mut source, mut target) = (cluster.connect(0), cluster.connect(1));
    source.call(format!("LOCK.ACQUIRE {{b}}x A {LONG}")).grant();
    let request = format!("LOCK.MACQUIRE 2 {{b}}x {{b}}y B {LONG} WAIT {LONG}");
    let mut b = queue_up(&cluster.nodes[0], "{b}x", request);
    let id = target.call("CLUSTER MYID").text();
    let slot = cluster.slot_of("{b}");
    target.ok(format!(
        "CLUSTER SETSLOT {slot} IMPORTING {}",
        source.call("CLUSTER MYID").text()
    ));
    asking(&mut target, &format!("LOCK.ACQUIRE {{b}}y C {LONG}")).grant();
    // One write, so that the release comes before any timer can notice the move.
    let replies = source.pipeline([
        &format!("CLUSTER SETSLOT {slot} MIGRATING {id}"),
        "LOCK.RELEASE {b}x A",
    ]);
    assert_eq!(replies[1], 0);
    b.receive().expect_error("TRYAGAIN");
    assert_eq!(source.call("DBSIZE"), 0);
}

#[test]
fn in_a_half_moved_slot_each_key_is_served_by_one_node() {
    let cluster = two_shards(1);
    let (mut source, mut target) = (cluster.connect(0), cluster.connect(1));
    source
        .call(format!("LOCK.MACQUIRE 2 {{b}}gone {{b}}here A {LONG}"))
        .grants();
    let half_done = cluster.begin_move(cluster.slot_of("{b}"), 1);
    half_done.migrate("{b}gone");

    for key in ["{b}gone", "{b}new"] {
        source
            .call(format!("LOCK.ACQUIRE {key} B 9000"))
            .expect_error("ASK");
    }
    assert!(source.call("LOCK.ACQUIRE {b}here B 9000").is_nil());
    assert!(asking(&mut target, "LOCK.ACQUIRE {b}gone B 9000").is_nil());
    let longer = 2 * LONG;
    assert!(
        source
            .call(format!("LOCK.RENEW {{b}}here A {longer}"))
            .int()
            > LONG
    );
    assert_eq!(asking(&mut target, "LOCK.RELEASE {b}gone A"), 0);
    let new = asking(&mut target, &format!("LOCK.ACQUIRE {{b}}new B {LONG}")).grant();
    let here = holders(&cluster.nodes[0], "{b}here");
    half_done.finish();

    assert_target_and_its_replica_have(&cluster, "{b}here", &here);
    assert_target_and_its_replica_have(&cluster, "{b}gone", &[]);
    assert_eq!(holders(&cluster.nodes[3], "{b}new")[0].token, new.token);
}

#[test]
fn what_holders_do_while_the_slot_is_copied_reaches_the_target_and_its_replica() {
    let cluster = two_shards(1);
    for (way, tag) in each_way(&cluster) {
        let mut source = cluster.connect(0);
        let names = [
            "renewed",
            "nested",
            "released",
            "handed",
            "downgraded",
            "broken",
            "new",
        ];
        let keys = names.map(|name| format!("{tag}{name}"));
        for key in &keys[..6] {
            source.call(format!("LOCK.ACQUIRE {key} A {LONG}")).grant();
        }
        let request = format!("LOCK.ACQUIRE {tag}handed B {LONG} WAIT {LONG}");
        let mut b = queue_up(&cluster.nodes[0], &keys[3], request);
        if way == Way::Atomic {
            hold_after_snapshot(&cluster, tag);
        }
        for reply in source.pipeline([
            format!("LOCK.RENEW {tag}renewed A {}", 2 * LONG),
            format!("LOCK.ACQUIRE {tag}nested A {LONG} HOLDS 3"),
            format!("LOCK.RELEASE {tag}nested A"),
            format!("LOCK.RELEASE {tag}released A"),
            format!("LOCK.RELEASE {tag}handed A"),
            format!("LOCK.DOWNGRADE {tag}downgraded A"),
            format!("LOCK.BREAK {tag}broken ALL"),
            format!("LOCK.MACQUIRE 2 {tag}new {tag}downgraded R {LONG} SHARED"),
        ]) {
            assert!(reply.error_code().is_none() && !reply.is_nil(), "{reply:?}");
        }
        b.receive().grant();
        let expected = keys.each_ref().map(|key| holders(&cluster.nodes[0], key));
        assert_eq!(expected.each_ref().map(Vec::len), [1, 1, 0, 1, 2, 0, 1]);
        match way {
            Way::Classic => move_tag(&cluster, tag, way),
            Way::Atomic => {
                cluster.nodes[1].resume();
                cluster.wait_for_move(cluster.slot_of(tag), 1);
            }
        }
        for (key, expected) in keys.iter().zip(&expected) {
            assert_target_and_its_replica_have(&cluster, key, expected);
        }
    }
}

/// Starts an atomic move and stops its target once the source has forked for the snapshot, so
/// that what follows must travel as a stream of changes.
pub fn hold_after_snapshot(cluster: &Cluster, tag: &str) {
    let mut source = cluster.connect(0);
    source.ok("CONFIG SET rdb-key-save-delay 500000");
    let forks = source.info_int("total_forks");
    cluster.begin_atomic_move(cluster.slot_of(tag), 1);
    wait_until("the snapshot has begun", || {
        source.info_int("total_forks") > forks
    });
    cluster.nodes[1].pause();
}

#[test]
fn weights_and_minimum_holds_move_with_their_slot_and_its_observers_are_sent_away() {
    let cluster = two_shards(1);
    for (way, tag) in each_way(&cluster) {
        let (mut source, key) = (cluster.connect(0), format!("{tag}x"));
        let permits = |owner, weight| {
            format!("LOCK.ACQUIRE {key} {owner} {LONG} SHARED LIMIT 8 WEIGHT {weight}")
        };
        source.call(permits("A", 3)).grant();
        source.call(permits("B", 4)).grant();
        assert_eq!(source.call(format!("LOCK.RELEASE {key} A AFTER {LONG}")), 0);
        let mut observer = cluster.connect(0);
        observer.send(format!("LOCK.OBSERVE {key} WAIT {LONG}"));
        wait_until("it observes", || source.info_int("lock_observers") == 1);
        let before = holders(&cluster.nodes[0], &key);

        move_tag(&cluster, tag, way);
        let sent_away = observer.receive();
        assert!(
            matches!(sent_away.error_code(), Some("TRYAGAIN" | "MOVED")),
            "{sent_away:?}"
        );
        assert_target_and_its_replica_have(&cluster, &key, &before);
        let mut target = cluster.connect(1);
        assert!(target.call(permits("C", 2)).is_nil());
        target.call(permits("C", 1)).grant();
    }
}

#[test]
fn a_lock_that_moves_away_and_back_is_no_longer_bound_to_its_first_connection() {
    let cluster = two_shards(0);
    for (way, tag) in each_way(&cluster) {
        let (mut first, mut c) = (cluster.connect(0), cluster.connect(0));
        let bind = format!("LOCK.ACQUIRE {tag}x A {LONG} HOLDS 1 EPHEMERAL 0");
        let token = first.call(&bind).grant().token;
        let close_first = format!("CLIENT KILL ID {}", first.id());
        move_tag(&cluster, tag, way);
        let mut second = cluster.connect(1);
        assert_eq!(second.call(&bind).grant().token, token);
        move_tag_to(&cluster, tag, way, 0);

        assert_eq!(c.call(close_first), 1);
        assert!(c.call(format!("LOCK.ACQUIRE {tag}x B 9000")).is_nil());
    }
    for node in [0, 1] {
        assert_eq!(cluster.connect(node).info_int("lock_destroyed"), 0);
    }
    let mut c = cluster.connect(0);
    assert_eq!(c.call("DEL {b}x"), 1);
    wait_until("only that is counted", || c.info_int("lock_destroyed") == 1);
}

#[test]
fn no_move_puts_a_lock_into_another_database() {
    let mut node = node();
    let lone = Server::start();
    if lone
        .connect()
        .call("CONFIG GET cluster-databases")
        .items()
        .is_empty()
    {
        let cluster = Cluster::start_with(&node, 1, 0);
        cluster.connect(0).call("SELECT 1").expect_error("ERR");
        return;
    }
    node = node.config("cluster-databases 2\nrdb-key-save-delay 500000");
    let cluster = Cluster::start_with(&node, 2, 0);
    let (mut source, slot) = (cluster.connect(0), cluster.slot_of("{b}"));
    source.pipeline(["SELECT 1", "SET {b}text 1", "SELECT 0"]);
    let target = cluster.connect(1).call("CLUSTER MYID").text();
    let reply = source.call(format!(
        "CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {target}"
    ));
    let is_atomic = reply == "OK";
    if is_atomic {
        wait_until("the snapshot has begun", || {
            source.info_int("total_forks") > 0
        });
        cluster.nodes[1].pause();
    }
    source.call(format!("LOCK.ACQUIRE {{b}}x A {LONG}")).grant();
    if is_atomic {
        cluster.nodes[1].resume();
        cluster.wait_for_move(slot, 1);
    } else {
        assert!(cluster.nodes[0].log().contains("Move slots with MIGRATE"));
        let slot_move = cluster.begin_move(slot, 1);
        source.ok("SELECT 1");
        source.ok(format!(
            "MIGRATE 127.0.0.1 {} {{b}}text 1 60000",
            cluster.nodes[1].port()
        ));
        slot_move.finish();
    }
    assert!(cluster.connect(1).call("LOCK.ACQUIRE {b}x B 9000").is_nil());
}
