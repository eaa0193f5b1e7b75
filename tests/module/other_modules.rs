//! Beside the modules of tests/other_modules.

use holdfast_testkit::{Builder, build_test_module, module_path};

use crate::support::*;

fn with_subscriber() -> Builder {
    let subscriber = build_test_module("subscriber");
    Server::builder().config(format!("loadmodule {subscriber:?}"))
}

#[test]
fn a_subscriber_may_delete_or_rewrite_the_key_and_replicas_and_the_aof_agree() {
    let mut server = with_subscriber().config(DURABLE).start();
    let replica = server.start_replica();
    let mut c = server.connect();
    for (reaction, type_left) in [("DEL k", "none"), ("SET k v", "string")] {
        for (event, command) in [
            ("lock.acquire", "LOCK.ACQUIRE k C 90000 SHARED"),
            ("lock.acquire", "LOCK.MACQUIRE 2 k j C 90000 SHARED"),
            ("lock.release", "LOCK.RELEASE k A"),
            ("lock.downgrade", "LOCK.DOWNGRADE k A"),
            ("lock.break", "LOCK.BREAK k OWNER A"),
        ] {
            c.ok("FLUSHALL");
            c.call("LOCK.ACQUIRE k A 90000 SHARED LIMIT 5").grant();
            c.call("LOCK.ACQUIRE k B 90000 SHARED").grant();
            c.ok(format!("SUBSCRIBER.ON {event} {reaction}"));
            assert_eq!(c.call(command).error_code(), None, "{command}");
            assert_eq!(c.call("TYPE k"), type_left, "{command}");
            replica.wait_for_sync_with(&server);
            assert_eq!(digest(&mut replica.connect()), digest(&mut c), "{command}");
        }
    }
    let before = digest(&mut c);
    server.restart();
    assert_eq!(digest(&mut server.connect()), before);
}

#[test]
fn a_subscriber_that_overwrites_the_key_comes_after_the_hand_off() {
    let server = with_subscriber().start();
    let replica = server.start_replica();
    let mut c = server.connect();
    for owner in ["A", "B"] {
        c.call(format!("LOCK.ACQUIRE k {owner} 90000 SHARED LIMIT 2"))
            .grant();
    }
    let mut waiter = block(&server, "LOCK.ACQUIRE k C 90000 SHARED LIMIT 2 WAIT 50000");
    c.ok("SUBSCRIBER.ON lock.release SET k v");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    waiter.receive().grant();
    assert_eq!(c.call("GET k"), "v");
    assert_eq!(c.call("PTTL k"), -1);
    replica.wait_for_sync_with(&server);
    assert_eq!(digest(&mut replica.connect()), digest(&mut c));
}

#[test]
fn a_subscriber_may_call_lock_commands_and_sees_the_hand_off_complete() {
    let server = with_subscriber().start();
    let replica = server.start_replica();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    let mut last = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    c.ok("SUBSCRIBER.ON lock.release LOCK.BREAK k ALL");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);

    assert!(b.receive().grant().token < last.receive().grant().token);
    assert_mentions(&c.call("SUBSCRIBER.REPLIES").texts()[0], "B");
    assert_mentions(&server.log(), " by a module");
    assert_lock(&mut c, "k", &["C"], &[]);
    replica.wait_for_sync_with(&server);
    assert_eq!(digest(&mut replica.connect()), digest(&mut c));
}

#[test]
fn a_subscriber_may_free_the_lock_for_the_very_request_that_caused_its_event() {
    let server = with_subscriber().start();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 90000 SHARED").grant();
    c.ok("SUBSCRIBER.ON lock.lapse LOCK.RELEASE k A");
    // One write, so that the acquire finds the lapse before any timer does.
    let replies = c.pipeline([
        "LOCK.ACQUIRE k brief 5 SHARED",
        "DEBUG SLEEP 0.02",
        "LOCK.ACQUIRE k B 90000 WAIT 50000",
    ]);
    replies[2].grant();
    assert_lock(&mut c, "k", &["B"], &[]);
}

#[test]
fn a_subscriber_may_delete_the_key_in_an_event_of_the_timer_in_another_database() {
    let server = with_subscriber().start();
    let replica = server.start_replica();
    let mut c = server.connect();
    c.ok("SELECT 3");
    c.ok("SUBSCRIBER.ON lock.lapse DEL k");
    c.call("LOCK.ACQUIRE k A 900000 SHARED").grant();
    c.call("LOCK.ACQUIRE k brief 20 SHARED").grant();
    wait_until("the key is deleted", || c.call("DBSIZE") == 0);
    replica.wait_for_sync_with(&server);
    assert_eq!(digest(&mut replica.connect()), digest(&mut c));
}

#[test]
fn a_lock_command_from_an_expiry_inside_another_one_is_an_error() {
    let server = with_subscriber().start();
    let mut c = server.connect();
    c.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    c.ok("SET k v PX 1");
    let_pass(&mut c, 5);
    c.ok("SUBSCRIBER.ON expired LOCK.ACQUIRE j B 90000");
    c.ok("SUBSCRIBER.ON expired INFO lock");
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let replies = c.call("SUBSCRIBER.REPLIES");
    assert_mentions(&replies.items()[0].text(), "inside another");
    assert_free(&mut c, "j");
}

#[test]
fn an_allocator_that_aligns_to_8_bytes_is_enough() {
    let server = Server::builder()
        .module(build_test_module("misaligned"))
        .env("INNER_MODULE", module_path())
        .start();
    let mut c = server.connect();
    // These fill hash tables, which need 16.
    for key in 0..100 {
        c.call(format!("LOCK.MACQUIRE 2 {key}a {key}b A 90000 EPHEMERAL 0"))
            .grants();
    }
    c.ok("FLUSHALL");
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
}
