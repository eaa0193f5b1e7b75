//! INFO and the log say whether a server can grant, with the mode off too.

use std::time::{Duration, Instant};

use holdfast_testkit::{Cluster, Connection, FakeClock, Server, wait_until};

use super::group::{Group, acquire, calls, reason, wait_for_reason};
use crate::support::LONG;

#[test]
fn each_cause_is_named_and_each_change_is_logged_once() {
    let server = Server::start();
    let mut c = server.connect();
    let causes = [
        (
            "CLIENT PAUSE 600000 WRITE",
            "CLIENT UNPAUSE",
            "writes-refused",
        ),
        (
            "CONFIG SET maxmemory 1",
            "CONFIG SET maxmemory 0",
            "writes-refused",
        ),
        (
            "CONFIG SET min-replicas-to-write 1",
            "CONFIG SET min-replicas-to-write 0",
            "writes-refused",
        ),
        (
            "CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru",
            "CONFIG SET maxmemory 0",
            "eviction",
        ),
        (
            "CONFIG SET lock.grace-ms 600000",
            "CONFIG SET lock.grace-ms 0",
            "grace",
        ),
    ];
    for (cause, cure, name) in causes {
        c.ok(cause);
        assert_eq!([reason(&mut c), reason(&mut c)], [name; 2]);
        assert_eq!(c.info_int("lock_can_grant"), 0);
        assert_eq!(c.info_int("lock_cannot_grant_ms") > 0, name == "grace");
        c.ok(cure);
        assert_eq!(c.info_int("lock_can_grant"), 1);
    }
    for line in ["No lock can be granted", "Locks can be granted"] {
        assert_eq!(server.log().matches(line).count(), causes.len());
    }
}

#[test]
fn a_cluster_node_can_grant_whichever_slots_it_has_until_the_cluster_is_down() {
    let cluster = Cluster::start_with(&Server::builder(), 2, 0);
    for node in 0..2 {
        assert_eq!(reason(&mut cluster.connect(node)), "none");
    }
    let mut c = cluster.connect(0);
    c.ok("CONFIG SET cluster-require-full-coverage yes");
    c.ok("CLUSTER DELSLOTS 1");
    wait_for_reason(&mut c, "writes-refused");
    // This is the slot of the key with which the module tries a write.
    c.ok("CLUSTER DELSLOTS 0");
    assert_eq!(reason(&mut c), "writes-refused");
}

#[test]
fn a_forward_step_of_the_clock_begins_a_grace_period_and_is_logged_unprompted() {
    let clock = FakeClock::new(0);
    let server = clock
        .drive(Server::builder().module_args("grace-ms 1000"))
        .start();
    let mut c = server.connect();
    let acquire = |owner| format!("LOCK.ACQUIRE k {owner} 1000 WAIT {LONG}");
    c.call(acquire("A")).grant();
    let before = Instant::now();
    clock.set(&server, 60);
    c.call(acquire("B")).grant();
    assert!(before.elapsed() >= Duration::from_millis(1000));

    c.pipeline(["CONFIG SET lock.grace-ms 0", "CONFIG RESETSTAT"]);
    clock.set(&server, 120);
    wait_until("both steps are logged", || {
        server.log().matches("stepped forward").count() == 2
    });
    assert_eq!(calls(&mut c, "lock.probe"), 0);
}

#[test]
fn each_confirmation_is_in_the_histogram_until_resetstat() {
    let group = Group::settled();
    let mut c = group.connect(0);
    let histogram = |c: &mut Connection| c.info_field("lock_confirm_histogram_us").unwrap();
    c.ok("CONFIG RESETSTAT");
    assert!(histogram(&mut c).ends_with(",count=0,sum=0"));
    c.call(acquire("k", "A")).grant();
    c.call(acquire("k", "A")).grant();
    let both = histogram(&mut c);
    assert!(both.contains(",le_3600000000=2,count=2,"), "{both}");
    assert!(!both.ends_with("sum=0"), "{both}");
}
