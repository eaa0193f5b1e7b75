//! Locks in a Cluster whose slots stay where they are.

use holdfast_testkit::wait_until;

use crate::support::{LONG, queue_up, shards, two_shards};

#[test]
fn keys_in_the_wrong_place_are_errors_and_never_look_busy() {
    let cluster = two_shards(0);
    let mut c = cluster.connect(0);
    for keys in ["{b}x {c}x", "{b}x {a}x"] {
        c.call(format!("LOCK.MACQUIRE 2 {keys} A 9000"))
            .expect_error("CROSSSLOT");
    }
    for request in [
        "LOCK.ACQUIRE {a}x A 9000",
        "LOCK.MACQUIRE 2 {a}x {a}y A 9000",
        "LOCK.RENEW {a}x A 9000",
        "LOCK.RELEASE {a}x A",
        "LOCK.DOWNGRADE {a}x A",
        "LOCK.CHECK {a}x 1",
        "LOCK.INFO {a}x",
        "LOCK.BREAK {a}x ALL",
    ] {
        assert_eq!(c.call(request).error_code(), Some("MOVED"), "{request}");
    }
    assert_eq!(c.call("DBSIZE"), 0);
    assert_eq!(c.call("LOCK.MACQUIRE 2 {b}x {b}y A 9000").grants().len(), 2);
}

#[test]
fn a_deadlock_is_detected_across_the_slots_of_one_node_but_not_across_nodes() {
    let cluster = two_shards(0);
    let mut c = cluster.connect(0);
    c.call(format!("LOCK.ACQUIRE {{b}}x A {LONG}")).grant();
    c.call(format!("LOCK.ACQUIRE {{c}}x B {LONG}")).grant();
    let wait = |key, owner| format!("LOCK.ACQUIRE {key} {owner} {LONG} WAIT {LONG} DETECT");
    let mut a = queue_up(&cluster.nodes[0], "{c}x", wait("{c}x", "A"));
    c.call(wait("{b}x", "B")).expect_error("DEADLOCK");
    assert_eq!(c.call("LOCK.RELEASE {c}x B"), 0);
    a.receive().grant();

    cluster
        .connect(1)
        .call(format!("LOCK.ACQUIRE {{a}}x B {LONG}"))
        .grant();
    let _a = queue_up(&cluster.nodes[1], "{a}x", wait("{a}x", "A"));
    assert!(c.call("LOCK.ACQUIRE {b}x B 9000 WAIT 50 DETECT").is_nil());
}

/// Some servers look a key up in the slot of the running command, whatever the key's own slot is.
#[test]
fn a_hand_off_that_another_slots_command_causes_lands_in_its_own_slot() {
    let cluster = two_shards(0);
    let node = &cluster.nodes[0];
    let keys = ["{b}x", "{c}x"];
    let mut holder = node.connect();
    let waiters = keys.map(|key| {
        holder
            .call(format!("LOCK.ACQUIRE {key} A {LONG} EPHEMERAL 0"))
            .grant();
        queue_up(
            node,
            key,
            format!("LOCK.ACQUIRE {key} B {LONG} WAIT {LONG}"),
        )
    });
    let mut c = node.connect();
    let kill = format!("CLIENT KILL ID {}", holder.id());
    assert_eq!(c.pipeline([&kill, "LOCK.INFO {b}other"])[0], 1);
    for (key, mut waiter) in keys.into_iter().zip(waiters) {
        let token = waiter.receive().grant().token;
        assert_eq!(c.lock_info(key).holders[0].token, token);
        let in_slot = c.call(format!("CLUSTER GETKEYSINSLOT {} 10", cluster.slot_of(key)));
        assert_eq!(in_slot.texts(), [key]);
    }
}

#[test]
fn a_cluster_that_is_down_grants_nothing_and_keeps_its_holders() {
    let cluster = shards(1, 0);
    let mut c = cluster.connect(0);
    let kept = c.call(format!("LOCK.ACQUIRE kept A {LONG}")).grant();
    let mut holder = cluster.connect(0);
    holder
        .call(format!("LOCK.ACQUIRE k A {LONG} EPHEMERAL 0"))
        .grant();
    let mut b = queue_up(
        &cluster.nodes[0],
        "k",
        "LOCK.ACQUIRE k B 9000 WAIT 4000".into(),
    );
    c.ok("CLUSTER DELSLOTS 0");
    wait_until("the cluster is down", || {
        c.call("CLUSTER INFO").text().contains("cluster_state:fail")
    });
    c.call("LOCK.ACQUIRE other B 9000")
        .expect_error("CLUSTERDOWN");
    drop(holder);
    // Redis sends blocked clients away when the cluster goes down. Valkey lets them time out.
    let reply = b.receive();
    assert!(
        reply.is_nil() || reply.error_code() == Some("CLUSTERDOWN"),
        "{reply:?}"
    );
    assert_eq!(c.info_int("lock_grants"), 2);

    c.ok("CLUSTER ADDSLOTS 0");
    cluster.wait_until_settled();
    assert_eq!(c.lock_info("kept").holders[0].token, kept.token);
    c.call(format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}")).grant();
}

#[test]
fn a_cluster_failover_keeps_holders_and_sends_waiters_away() {
    let cluster = two_shards(1);
    let (old, new) = (&cluster.nodes[0], &cluster.nodes[2]);
    let token = old
        .connect()
        .call(format!("LOCK.ACQUIRE {{b}}x A {LONG}"))
        .grant()
        .token;
    let wait = format!("LOCK.ACQUIRE {{b}}x B {LONG} WAIT {LONG}");
    let mut b = queue_up(old, "{b}x", wait.clone());
    new.wait_for_sync_with(old);
    cluster.fail_over(2);
    let reply = b.receive();
    assert!(
        matches!(reply.error_code(), Some("UNBLOCKED" | "TRYAGAIN" | "MOVED")),
        "{reply:?}"
    );

    let mut b = queue_up(new, "{b}x", wait);
    assert_eq!(
        new.connect()
            .call(format!("LOCK.RELEASE {{b}}x A TOKEN {token}")),
        0
    );
    assert!(b.receive().grant().token > token);
    assert_eq!(old.connect().info_int("lock_grants"), 1);
}
