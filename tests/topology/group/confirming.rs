//! Replies are held until most members have the write.

use holdfast_testkit::{Flavour, wait_until};

use super::rig::*;
use crate::support::*;

#[test]
fn every_kind_of_write_waits_for_one_replica() {
    let trio = Group::of(3);
    for request in [
        &acquire("k", "A"),
        &acquire("k", "A"),
        &format!("LOCK.RENEW k A {}", 2 * LONG),
        &format!("LOCK.MACQUIRE 2 x y A {LONG}"),
        &format!("{} SHARED LIMIT 8 WEIGHT 3", acquire("permits", "A")),
        // These two change nothing, and their clients rely on them all the same.
        "LOCK.RENEW k A 1",
        "LOCK.ACQUIRE k A 1 HOLDS 1",
        "LOCK.DOWNGRADE k A",
        "LOCK.RELEASE k A",
        "LOCK.RELEASE x A AFTER 9000",
        "LOCK.BREAK y ALL",
    ] {
        trio.stall_links();
        let mut c = block(&trio[0], request);
        assert_held(&trio[0], &mut c);
        trio.link(1).heal();
        let reply = c.receive();
        assert!(!reply.is_nil() && reply.error_code().is_none(), "{reply:?}");
    }
}

#[test]
fn a_release_and_its_hand_off_wait_for_a_replica_and_an_observer_does_not() {
    let trio = Group::of(3);
    let first = hold(&trio[0], "k");
    let mut waiter = queue_up(&trio[0], "k", wait_to_acquire("k", "B"));
    waiter.send("PING");
    let mut observer = block(&trio[0], &format!("LOCK.OBSERVE k WAIT {LONG}"));
    trio.stall_links();
    let mut holder = block(&trio[0], "LOCK.RELEASE k A");
    assert_eq!(observer.receive().items()[1], "B");
    assert_held(&trio[0], &mut holder);
    assert!(!waiter.has_input());
    trio.link(1).heal();
    assert_eq!(holder.receive(), 0);
    assert!(waiter.receive().grant().token > first);
}

#[test]
fn a_grant_whose_client_leaves_while_it_is_held_is_undone_everywhere() {
    let mut trio = Group::of(3);
    let mut leaver = trio[0].connect();
    let token = leaver.call(acquire("kept", "A")).grant().token;
    trio.stall_links();
    leaver.send(acquire("k", "A"));
    let mut c = trio[0].connect();
    wait_until("it is granted", || c.call("EXISTS k") == 1);
    drop(leaver);
    wait_until("it is undone", || c.call("EXISTS k") == 0);
    trio.heal_links();
    assert_kept(&trio[0], "kept", token);
    assert_free(trio.fail_over(), "k");
}

#[test]
fn a_held_grant_that_a_resent_request_has_received_is_not_undone() {
    let pair = Group::of(2);
    pair.stall_links();
    let request = acquire("k", "A") + " HOLDS 1";
    let [mut first, mut resent] = [(); 2].map(|()| block(&pair[0], &request));
    let kill = format!("CLIENT KILL ID {}", first.id());
    assert_eq!(pair[0].connect().call(kill), 1);
    pair.heal_links();
    assert_kept(&pair[0], "k", resent.receive().grant().token);
}

#[test]
fn a_transaction_or_a_script_cannot_acquire_or_renew_but_can_check_and_release() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "held");
    let mut c = pair[0].connect();
    let several = format!("LOCK.MACQUIRE 1 k A {LONG}");
    for request in [&acquire("k", "A"), &several, "LOCK.RENEW held A 9"] {
        let text = c.transaction([request]).items()[0].expect_error("ERR");
        assert_mentions(&text, "on its own");
    }
    let script = "return redis.call('LOCK.ACQUIRE', KEYS[1], 'A', 1000)";
    c.call(["EVAL", script, "1", "k"]).expect_error("ERR");
    assert_eq!(c.call("EXISTS k"), 0);

    pair.stall_links();
    let replies = c.transaction([&format!("LOCK.CHECK held {token}"), "LOCK.RELEASE held A"]);
    assert!(replies.items()[0].int() > 0);
    assert_eq!(replies.items()[1], 0);
    pair.heal_links();
    assert_free(&pair[0], "later");
    assert_free(pair.fail_over(), "held");
}

#[test]
fn a_pipeline_is_answered_in_order_although_the_server_is_otherwise_asleep() {
    let trio = Group::of(3);
    for node in 0..3 {
        trio[node].connect().ok("CONFIG SET hz 1");
    }
    let pair = |n| {
        [
            acquire(&format!("k{n}"), "A"),
            format!("LOCK.RELEASE k{n} A"),
        ]
    };
    let replies = trio[0].connect().pipeline((0..100).flat_map(pair));
    let tokens = Vec::from_iter(replies.chunks(2).map(|pair| pair[0].grant().token));
    assert!(tokens.is_sorted());
    assert!(replies.chunks(2).all(|pair| pair[1] == 0));
}

#[test]
fn a_pipeline_that_is_longer_than_one_read_is_answered() {
    let trio = Group::of(3);
    let (mut c, mut observer) = (trio[0].connect(), trio[0].connect());
    let sent = c.send_all((0..300).map(|n| acquire(&format!("k{n}"), &"A".repeat(200))));
    // Valkey 9 stops at a command that it had read in part when it blocked, until more bytes come.
    let needs_more_bytes = trio[0].flavour() == Flavour::Valkey;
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
fn held_replies_end_in_an_error_when_the_primary_is_demoted() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "held");
    trio.stall_links();
    let held = [&acquire("k", "A"), "LOCK.RELEASE held A"].map(|it| block(&trio[0], it));
    trio.promote(1);
    trio.follow(2, 1);
    assert_kept(&trio[1], "held", token);
    trio.follow(0, 1);
    for mut c in held {
        let reply = c.receive();
        let is_error = matches!(reply.error_code(), Some("UNBLOCKED" | "UNCONFIRMED"));
        assert!(is_error, "{reply:?}");
    }
    trio.wait_until_formed(1, &[0, 2]);
    assert_kept(&trio[1], "held", token);
    assert_free(&trio[1], "k");
}
