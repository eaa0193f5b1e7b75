//! Turning the mode on and off.

use std::fs;

use holdfast_testkit::{Server, module_path, wait_until};

use super::group::*;
use crate::support::LONG;

#[test]
fn settings_that_disagree_stop_the_start_and_name_a_value_that_would_do() {
    for (settings, advice) in [
        ("quorum-nodes 1", "usually 3"),
        ("quorum-nodes 3", "15000 and 16000"),
        (
            "quorum-nodes 3 max-lease-ms 1000 grace-ms 1499",
            "at least 1500",
        ),
        (
            "quorum-nodes 3 max-lease-ms 1 grace-ms 501 save-token-floor no",
            "save-token-floor yes",
        ),
    ] {
        let words = Vec::from_iter(settings.split(' '));
        let lines = words
            .chunks(2)
            .map(|pair| format!("lock.{}\n", pair.join(" ")));
        let in_file = Server::builder().config(String::from_iter(lines));
        for server in [in_file, Server::builder().module_args(settings)] {
            let log = server.try_start().unwrap_err();
            assert!(log.contains(advice), "{log}");
        }
    }
}

#[test]
fn config_set_takes_the_settings_together_in_any_order_and_refuses_them_together() {
    let server = Server::start();
    let mut c = server.connect();
    let mut settings = [
        "lock.quorum-nodes 3",
        "lock.grace-ms 1100",
        "lock.max-lease-ms 1000",
        "lock.quorum-timeout-ms 100",
    ];
    for _ in 0..settings.len() {
        settings.rotate_left(1);
        c.ok(format!("CONFIG SET {}", settings.join(" ")));
        assert_eq!(reason(&mut c), "too-few-replicas");
        let refused = c.call("CONFIG SET lock.quorum-nodes 5 lock.max-lease-ms 2000");
        assert!(refused.expect_error("ERR").contains("at least 2100"));
        assert_eq!(c.info_int("lock_quorum_nodes"), 3);
        assert_eq!(c.call("CONFIG GET lock.max-lease-ms").texts()[1], "1000");
        c.ok("CONFIG SET lock.grace-ms 0 lock.max-lease-ms 9000 lock.quorum-nodes 0");
        assert_eq!(reason(&mut c), "none");
    }
}

#[test]
fn turning_the_mode_on_in_a_settled_group_pauses_nothing_and_caps_the_ttl() {
    let off = node().config("lock.quorum-nodes 0\nlock.grace-ms 0");
    let group = Group::start(&off.config(format!("lock.max-lease-ms {LONG}")), 3);
    let mut c = group.connect(0);
    c.call(format!("LOCK.ACQUIRE old A {LONG}")).grant();
    let grace = GRACE.as_millis();
    c.ok(format!(
        "CONFIG SET lock.max-lease-ms {LEASE} lock.grace-ms {grace}"
    ));
    group.settle();
    c.ok("CONFIG SET lock.quorum-nodes 3");
    assert_eq!(c.call(acquire("old", "A")).grant().ttl_ms, LEASE);
}

#[test]
fn a_module_that_is_loaded_late_finds_the_replicas() {
    let bare = node().without_module().config("enable-module-command yes");
    let group = Group::start(&bare, 3);
    let settings = format!(
        "quorum-nodes 3 max-lease-ms {LEASE} grace-ms {}",
        GRACE.as_millis()
    );
    for node in [2, 1, 0] {
        let path = module_path().to_str().unwrap();
        let words = ["MODULE", "LOAD", path]
            .into_iter()
            .chain(settings.split(' '));
        group.connect(node).ok(Vec::from_iter(words));
    }
    wait_for_reason(&mut group.connect(0), "none");
}

#[test]
fn turning_the_mode_off_ends_held_replies_and_serves_waiters() {
    let group = Group::settled();
    let (mut held, mut waiter, mut admin) = (group.connect(0), group.connect(0), group.connect(0));
    group.stall_links();
    held.send(acquire("k", "A"));
    wait_until("it is granted", || admin.call("EXISTS k") == 1);
    admin.ok("CONFIG SET lock.quorum-nodes 9");
    waiter.send(format!("{} WAIT {LONG}", acquire("free", "B")));
    admin.wait_for_waiters("free", 1);
    admin.ok("CONFIG SET lock.quorum-nodes 0");
    held.receive().expect_error("UNCONFIRMED");
    waiter.receive().grant();
}

#[test]
fn the_saved_floor_is_marked_only_while_the_mode_is_on() {
    const FLOOR: u64 = 0x0004_1122_3344_5566;
    let mut server = node().start();
    let saves = |server: &Server, number: u64| {
        server.connect().save();
        let file = fs::read(server.dir().join("dump.rdb")).unwrap();
        file.windows(8).any(|bytes| bytes == number.to_be_bytes())
    };
    assert!(saves(&server, 1 << 63));
    server.connect().call(format!("LOCK.TOKENFLOOR {FLOOR}"));
    assert!(saves(&server, 1 << 63 | FLOOR));
    server.restart_with(|node| node.module_args(""));
    assert!(saves(&server, FLOOR));
}
