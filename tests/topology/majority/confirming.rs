//! Replies are held until a majority has the write.

use holdfast_testkit::{Connection, Flavour, wait_until};

use super::group::*;
use crate::support::{LONG, queue_up};

/// Runs `cause` with both links stalled, and shows that `waiting` hears nothing until one heals.
#[track_caller]
fn assert_held(group: &Group, waiting: &mut Connection, cause: impl FnOnce(&mut Connection)) {
    let (mut primary, mut replica) = (group.connect(0), group.connect(1));
    group.stall_links();
    cause(waiting);
    wait_until("a write has been made", || {
        primary.info_int("master_repl_offset") > replica.info_int("slave_repl_offset")
    });
    for _ in 0..20 {
        primary.call("PING");
    }
    assert!(!waiting.has_input());
    group.link(1).heal();
}

#[test]
fn every_kind_of_write_waits_for_one_replica() {
    let group = Group::settled();
    let mut c = group.connect(0);
    for request in [
        acquire("k", "A"),
        acquire("k", "A"),
        format!("LOCK.RENEW k A {LEASE}"),
        "LOCK.RENEW k A 1".into(),
        format!("LOCK.MACQUIRE 2 x y A {LEASE}"),
    ] {
        assert_held(&group, &mut c, |c| c.send(&request));
        let reply = c.receive();
        assert!(!reply.is_nil() && reply.error_code().is_none(), "{reply:?}");
    }
    assert!(c.info_int("lock_confirm_max_us") > 0);
}

#[test]
fn a_hand_off_waits_for_a_replica_and_the_release_does_not() {
    let group = Group::settled();
    let mut holder = group.connect(0);
    holder.call(acquire("k", "A")).grant();
    let wait = format!("{} WAIT {LONG}", acquire("k", "B"));
    let mut waiter = queue_up(&group.nodes[0], "k", wait);
    assert_held(&group, &mut waiter, |_| {
        assert_eq!(holder.call("LOCK.RELEASE k A"), 0);
    });
    let token = waiter.receive().grant().token;
    assert_eq!(group.connect(1).lock_info("k").holders[0].token, token);
}

#[test]
fn a_grant_that_no_replica_confirms_is_undone_and_shuts_the_gate_until_one_has_it() {
    let group = Group::settled();
    let mut c = group.connect(0);
    group.stall_links();
    c.call(acquire("k", "A")).expect_error("UNCONFIRMED");
    assert_eq!(c.lock_info("k").holders, []);
    c.call(acquire("other", "A")).expect_error("NOQUORUM");
    assert_eq!(reason(&mut c), "unconfirmed-write");
    assert_eq!(c.info_int("lock_can_grant"), 0);
    assert_eq!(c.info_int("lock_unconfirmed_errors"), 1);
    assert_eq!(c.info_int("lock_noquorum_errors"), 1);

    let wait = format!("{} WAIT {LONG}", acquire("k", "B"));
    let mut waiter = queue_up(&group.nodes[0], "k", wait);
    group.link(2).heal();
    waiter.receive().grant();
    assert_eq!(c.info_int("lock_can_grant"), 1);
}

#[test]
fn a_grant_whose_client_leaves_while_it_is_held_is_undone() {
    let group = Group::settled();
    let (mut c, mut leaver) = (group.connect(0), group.connect(0));
    assert_held(&group, &mut leaver, |leaver| {
        leaver.send(acquire("other", "A"));
    });
    leaver.receive().grant();
    group.stall_links();
    leaver.send(acquire("k", "A"));
    wait_until("it is granted", || c.call("EXISTS k") == 1);
    drop(leaver);
    wait_until("it is undone", || c.call("EXISTS k") == 0);
    assert_eq!(c.lock_info("other").owners(), ["A"]);
}

#[test]
fn a_shut_gate_stops_acquires_and_renewals_and_nothing_else() {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    let token = c.call(acquire("k", "A")).grant().token;
    c.call(acquire("broken", "A")).grant();
    group.nodes[1..].iter_mut().for_each(|node| node.kill());
    wait_for_reason(&mut c, "too-few-replicas");
    for request in [
        acquire("k", "A"),
        acquire("free", "A"),
        format!("{} WAIT 20", acquire("free", "A")),
        format!("LOCK.RENEW k A {LEASE}"),
    ] {
        let text = c.call(request).expect_error("NOQUORUM");
        assert!(text.contains("too few replicas"), "{text}");
    }
    assert!(c.call(format!("LOCK.CHECK k {token}")).int() > 0);
    assert_eq!(c.call("LOCK.DOWNGRADE k A").error_code(), None);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_eq!(c.call("LOCK.BREAK broken ALL").items().len(), 1);
}

#[test]
fn a_transaction_or_a_script_cannot_acquire_or_renew() {
    let group = Group::settled();
    let mut c = group.connect(0);
    c.call(acquire("held", "A")).grant();
    let replies = c.transaction([acquire("k", "A"), "LOCK.RENEW held A 9".into()]);
    for reply in replies.items() {
        reply.expect_error("ERR");
    }
    let script = "return redis.call('LOCK.ACQUIRE', KEYS[1], 'A', 1000)";
    c.call(["EVAL", script, "1", "k"]).expect_error("ERR");
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn a_pipeline_is_answered_in_order_although_the_server_is_otherwise_asleep() {
    let group = Group::settled_with(&node().config("hz 1\ndynamic-hz no"));
    let mut c = group.connect(0);
    let pair = |n| {
        [
            acquire(&format!("k{n}"), "A"),
            format!("LOCK.RELEASE k{n} A"),
        ]
    };
    let replies = c.pipeline((0..100).flat_map(pair));
    let tokens = Vec::from_iter(replies.chunks(2).map(|pair| pair[0].grant().token));
    assert!(tokens.is_sorted());
    assert!(replies.chunks(2).all(|pair| pair[1] == 0));
}

#[test]
fn a_pipeline_that_is_longer_than_one_read_is_answered() {
    let group = Group::settled();
    let (mut c, mut observer) = (group.connect(0), group.connect(0));
    let sent = c.send_all((0..300).map(|n| acquire(&format!("k{n}"), &"A".repeat(200))));
    // Valkey 9 stops at a command that it had read in part when it blocked, until more bytes come.
    let needs_more_bytes = group.nodes[0].flavour() == Flavour::Valkey;
    wait_until("all are granted", || {
        if needs_more_bytes {
            c.send("PING");
        }
        observer.info_int("lock_grants") == sent as i64
    });
    for _ in 0..sent {
        c.receive().grant();
    }
}

#[test]
fn killing_one_replica_fails_no_call() {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    for n in 0..100 {
        c.send(acquire(&format!("k{n}"), "A"));
        if n == 50 {
            group.nodes[1].kill();
        }
        c.receive().grant();
    }
    assert_eq!(c.info_int("lock_quorum_links_counted"), 1);
}

#[test]
fn a_held_reply_ends_in_an_error_when_the_primary_is_demoted() {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    group.stall_links();
    c.send(acquire("k", "A"));
    wait_until("it is granted", || group.connect(0).call("EXISTS k") == 1);
    group.promote(1);
    group.follow(0, 1);
    let reply = c.receive();
    let is_error = matches!(reply.error_code(), Some("UNBLOCKED" | "UNCONFIRMED"));
    assert!(is_error, "{reply:?}");
}
