//! Failovers by Sentinel and by Cluster.

use std::time::Duration;

use holdfast_testkit::{Builder, Cluster, Connection, SentinelGroup, Server, wait_for};

use super::group::*;

/// Longer than a failover takes on a busy machine.
const LONG_LEASE: i64 = 12_000;
const LONG_GRACE: Duration = Duration::from_millis((LONG_LEASE + TIMEOUT) as u64);

/// Takes the lock, and lets both replicas catch up, so that either is the best one.
fn hold(nodes: &[Server]) -> i64 {
    let mut c = nodes[0].connect();
    let token = c
        .call(format!("LOCK.ACQUIRE k A {LONG_LEASE}"))
        .grant()
        .token;
    for replica in &nodes[1..] {
        replica.wait_for_sync_with(&nodes[0]);
    }
    token
}

/// The slow path is longer than the lease, so only the shortcut lets the holder renew.
#[track_caller]
fn assert_kept(nodes: &[Server], token: i64) {
    let renew = |node: &Server| {
        // Sentinel closes a node's connections when it changes the node's role.
        let mut c = Connection::try_open(node.port()).ok()?;
        let reply = c.try_call(format!("LOCK.RENEW k A {LONG_LEASE} TOKEN {token}"));
        let reply = reply.ok()?;
        assert_ne!(reply.error_code(), Some("NOTHELD"));
        reply.error_code().is_none().then_some(())
    };
    wait_for("a renewal is confirmed", || nodes.iter().find_map(renew));
}

fn node() -> Builder {
    // A PING that reached one replica alone would make the other one lag.
    node_with_lease(LONG_LEASE).config("repl-ping-replica-period 50")
}

#[test]
fn a_holder_keeps_its_lock_when_sentinel_replaces_a_dead_primary() {
    let mut group = SentinelGroup::start_with(&node(), 2);
    wait_until_clean(&group.nodes[0], LONG_GRACE);
    let token = hold(&group.nodes);
    group.nodes[0].kill();
    assert_kept(&group.nodes[1..], token);
}

#[test]
fn a_holder_keeps_its_lock_through_cluster_failover_and_then_a_takeover() {
    let mut cluster = Cluster::start_with(&node(), 1, 2);
    wait_until_clean(&cluster.nodes[0], LONG_GRACE);
    let token = hold(&cluster.nodes);
    cluster.fail_over(1);
    assert_kept(&cluster.nodes[1..2], token);

    cluster.wait_until_settled();
    cluster.nodes[0].wait_for_sync_with(&cluster.nodes[1]);
    cluster.nodes[2].wait_for_sync_with(&cluster.nodes[1]);
    cluster.nodes[1].kill();
    cluster.connect(2).ok("CLUSTER FAILOVER TAKEOVER");
    assert_kept(&cluster.nodes[2..], token);
}
