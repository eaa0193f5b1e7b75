//! Which links count, and from when.

use std::time::Instant;

use holdfast_testkit::{FakeClock, Server, wait_until};

use super::group::*;
use crate::support::LONG;

#[test]
fn a_new_group_grants_once_its_links_are_old_and_logs_each_state_once() {
    let before = Instant::now();
    let group = Group::start(&node(), 3);
    let mut c = group.connect(0);
    c.call(format!("{} WAIT {LONG}", acquire("k", "A"))).grant();
    assert!(before.elapsed() >= GRACE);
    wait_until("the log says so", || {
        group.nodes[0].log().contains("Locks can be granted")
    });
    let log = group.nodes[0].log();
    for state in ["never saw", "Locks can be granted"] {
        assert_eq!(log.matches(state).count(), 1, "{log}");
    }
}

#[test]
fn info_and_the_error_say_why_and_for_how_long() {
    let group = Group::start(&node_with_lease(LONG), 3);
    let mut c = group.connect(0);
    let text = c.call(acquire("k", "A")).expect_error("NOQUORUM");
    assert!(text.contains("lock.grace-ms"), "{text}");
    assert_eq!(reason(&mut c), "young-links");
    assert!((LONG / 2..=LONG + TIMEOUT).contains(&c.info_int("lock_cannot_grant_ms")));
    let links = ["needed", "attached", "counted"];
    let links = links.map(|what| c.info_int(&format!("lock_quorum_links_{what}")));
    assert_eq!(links, [1, 2, 0]);
    assert_eq!(reason(&mut group.connect(1)), "replica");
}

#[test]
fn a_node_too_many_shuts_the_gate() {
    let group = Group::settled();
    let mut c = group.connect(0);
    let extra = node().replica_of(&group.nodes[0]).start();
    wait_for_reason(&mut c, "too-many-replicas");
    c.call(acquire("k", "A")).expect_error("NOQUORUM");
    drop(extra);
    wait_for_reason(&mut c, "none");
    c.call(acquire("k", "A")).grant();
}

#[test]
fn a_replicas_replica_follows_the_stream_and_never_counts() {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    group.follow(2, 1);
    group.sync(2, 0);
    wait_until("one link is left", || {
        c.info_int("lock_quorum_links_attached") == 1
    });
    c.call(acquire("k", "A")).grant();
    group.sync(2, 0);
    assert_eq!(group.connect(2).lock_info("k").owners(), ["A"]);
}

#[test]
fn a_replica_with_a_half_open_connection_counts_once() {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    c.ok("CONFIG SET lock.quorum-nodes 5");
    group.link(2).stall();
    c.send(acquire("k", "A"));
    let mut observer = group.connect(0);
    wait_until("it is granted", || observer.call("EXISTS k") == 1);
    observer.call("PUBLISH sync now");
    assert_eq!(observer.call(format!("WAIT 1 {LONG}")), 1);
    group.link(1).stall();
    group.follow(1, 0);
    assert_eq!(observer.call(format!("WAIT 2 {LONG}")), 2);
    c.receive().expect_error("UNCONFIRMED");
    assert_eq!(c.info_int("connected_slaves"), 3);
    assert_eq!(c.info_int("lock_quorum_links_attached"), 2);
}

#[test]
fn a_clean_replica_that_reconnects_counts_again_at_once() {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    group.nodes[2].kill();
    group.link(1).cut();
    wait_for_reason(&mut c, "too-few-replicas");
    let before = Instant::now();
    group.follow(1, 0);
    wait_for_reason(&mut c, "none");
    assert!(before.elapsed() < GRACE);
    c.call(acquire("k", "A")).grant();
}

/// Disturbs one end of the only link while it is down.
fn assert_unclean_after(node: usize, disturbance: &str) {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    group.nodes[2].kill();
    group.link(1).cut();
    wait_for_reason(&mut c, "too-few-replicas");
    let (before, full_resyncs) = (Instant::now(), c.info_int("sync_full"));
    group.connect(node).ok(disturbance);
    group.follow(1, 0);
    wait_for_reason(&mut c, "none");
    assert!(before.elapsed() >= GRACE);
    assert_eq!(c.info_int("sync_full"), full_resyncs);
}

#[test]
fn a_flush_makes_a_primary_unclean() {
    assert_unclean_after(0, "FLUSHALL");
}

#[test]
fn a_load_makes_a_replica_unclean() {
    assert_unclean_after(1, "DEBUG RELOAD NOFLUSH MERGE");
}

#[test]
fn a_forward_step_of_the_clock_is_logged_and_restarts_every_age() {
    let clock = FakeClock::new(0);
    let group = Group::settled_with(&clock.drive(node()));
    let mut c = group.connect(0);
    let before = Instant::now();
    c.call(acquire("k", "A")).grant();
    clock.set(&group.nodes[0], 10);
    c.call(format!("{} WAIT {LONG}", acquire("k", "B"))).grant();
    assert!(before.elapsed() >= GRACE);
    assert_eq!(c.info_int("lock_clock_steps"), 1);
    assert_eq!(group.nodes[0].log().matches("stepped forward").count(), 1);
}

#[test]
fn no_client_can_make_a_server_sleep_on_a_vouch() {
    let primary = node().start();
    let replica = node().replica_of(&primary).start();
    let guarded = Server::builder().config("requirepass secret").start();
    for server in [&primary, &replica, &guarded] {
        let text = server.connect().call("LOCK.VOUCH 9999").expect_error("ERR");
        assert!(text.contains("internal"), "{text}");
    }
}
