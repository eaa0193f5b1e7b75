//! INFO and the log say whether a server can grant, and who is in its group.

use holdfast_testkit::{Connection, Server};

use super::rig::*;
use crate::support::*;

#[test]
fn each_cause_is_named_and_each_change_is_logged_once() {
    let server = Server::start();
    wait_for_reason(&server, "none");
    let (mut c, earlier) = (server.connect(), server.log().len());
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
    ];
    for (cause, cure, name) in causes {
        c.ok(cause);
        assert_eq!(info(&server, "cannot_grant_reason"), name);
        assert_eq!(c.info_int("lock_can_grant"), 0);
        assert_eq!(c.info_int("lock_cannot_grant_ms"), 0);
        c.ok(cure);
        assert_eq!(c.info_int("lock_can_grant"), 1);
    }
    for line in ["No lock can be granted", "Locks can be granted"] {
        assert_eq!(server.log()[earlier..].matches(line).count(), causes.len());
    }
}

#[test]
fn a_cluster_node_can_grant_whichever_slots_it_has_until_the_cluster_is_down() {
    let cluster = two_shards(0);
    for node in &cluster.nodes {
        assert_eq!(info(node, "cannot_grant_reason"), "none");
    }
    let (node, mut c) = (&cluster.nodes[0], cluster.connect(0));
    c.ok("CONFIG SET cluster-require-full-coverage yes");
    c.ok("CLUSTER DELSLOTS 1");
    wait_for_reason(node, "writes-refused");
    // This is the slot of the key with which the module tries a write.
    c.ok("CLUSTER DELSLOTS 0");
    assert_eq!(info(node, "cannot_grant_reason"), "writes-refused");
}

#[test]
fn each_role_describes_the_group_and_a_failover_opens_an_epoch() {
    let mut trio = Group::of(3);
    wait_for_info(&trio[0], "failures_tolerated", "1");
    wait_for_info(&trio[0], "warning", "none");
    for node in 0..3 {
        let line = member(&trio[0], &id_of(&trio[node])).unwrap();
        assert_mentions(&line, &format!(":{},state=", trio[node].port()));
        for field in ["group_id", "epoch", "members", "is_member", "witness"] {
            assert_eq!(info(&trio[node], field), info(&trio[0], field));
        }
    }
    assert_eq!(info(&trio[0], "following"), "0");
    assert_eq!(info(&trio[1], "cannot_grant_reason"), "replica");
    assert_eq!(info(&trio[1], "members_present"), "0");

    let mut c = trio[1].connect();
    let (epoch, group) = (c.info_int("lock_epoch"), info(&trio[1], "group_id"));
    wait_for_reason(trio.fail_over(), "none");
    assert!(c.info_int("lock_epoch") > epoch);
    assert_eq!(c.info_int("lock_recoveries"), 1);
    wait_for_log(&trio[1], &format!("Leading lock group {group}"));
}

#[test]
fn each_confirmation_is_in_the_histogram_until_resetstat() {
    let pair = Group::of(2);
    let mut c = pair[0].connect();
    let histogram = |c: &mut Connection| c.info_field("lock_confirm_histogram_us").unwrap();
    hold(&pair[0], "k");
    c.ok("CONFIG RESETSTAT");
    assert!(histogram(&mut c).ends_with(",count=0,sum=0"));
    hold(&pair[0], "k");
    assert_eq!(c.call("LOCK.RELEASE k A"), 1);
    let both = histogram(&mut c);
    assert_mentions(&both, ",le_3600000000=2,count=2,");
    assert!(!both.ends_with("sum=0"), "{both}");
    assert!(c.info_int("lock_confirm_max_us") > 0);
}

#[test]
fn a_frozen_member_is_reported_as_missing_and_not_as_one_that_could_not_join() {
    let trio = Group::of(3);
    (1..3).for_each(|replica| trio.sync(replica));
    trio[2].pause();
    wait_for_info(&trio[0], "warning", "no-failure-tolerated");
    // A replica has five seconds to join, and this wait lets them pass.
    hold(&trio[0], "k");
    assert!(
        trio[0]
            .connect()
            .call("LOCK.ACQUIRE k B 9000 WAIT 5500")
            .is_nil()
    );
    assert_eq!(info(&trio[0], "warning"), "no-failure-tolerated");
}
