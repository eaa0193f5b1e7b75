//! A Cluster's nodes restart, come, go and change shards.

use std::process::Command;

use holdfast_testkit::{Cluster, Connection, Server, is_formed, wait_for_members, wait_until};

use super::rig::{id_of, wait_for_member};
use crate::support::*;

const KEY: &str = "{b}k";

/// Makes the server a replica of this node, and waits until it has joined.
fn replicate(cluster: &Cluster, server: &Server, primary: usize) {
    let mut c = server.connect();
    wait_until("it has met the primary", || {
        c.call(["CLUSTER", "REPLICATE", cluster.id(primary)]) == "OK"
    });
    wait_until("it has joined", || {
        is_formed(&cluster.nodes[primary], [server])
    });
}

fn add_replica(cluster: &mut Cluster, primary: usize) -> Server {
    let new = node().config("cluster-enabled yes").start();
    for node in &mut cluster.nodes {
        if node.is_running() {
            let meet = format!("CLUSTER MEET 127.0.0.1 {}", node.port());
            new.connect().ok(meet);
        }
    }
    replicate(cluster, &new, primary);
    new
}

#[test]
fn a_shard_of_three_keeps_its_lock_through_a_failover_and_then_a_takeover() {
    let mut cluster = shards(1, 2);
    let token = hold(&cluster.nodes[0], KEY);
    cluster.fail_over(1);
    assert_kept(&cluster.nodes[1], KEY, token);
    cluster.wait_until_formed();
    cluster.nodes[1].kill();
    cluster.connect(2).ok("CLUSTER FAILOVER TAKEOVER");
    assert_kept(&cluster.nodes[2], KEY, token);
}

#[test]
fn a_restarted_replica_opens_no_epoch_and_a_restarted_primary_keeps_its_locks() {
    let mut cluster = shards(1, 2);
    let token = hold(&cluster.nodes[0], KEY);
    let (epoch, id) = (info(&cluster.nodes[0], "epoch"), id_of(&cluster.nodes[1]));
    for stop in [Server::kill, Server::shut_down] {
        stop(&mut cluster.nodes[1]);
        cluster.nodes[1].restart();
        cluster.wait_until_formed();
        assert_eq!(info(&cluster.nodes[1], "recoveries"), "0");
        assert_eq!(id_of(&cluster.nodes[1]), id);
        assert_eq!(info(&cluster.nodes[0], "epoch"), epoch);
    }
    cluster.nodes[0].restart();
    assert_kept(&cluster.nodes[0], KEY, token);
}

#[test]
fn a_dead_replica_is_replaced_while_the_primary_grants() {
    let mut cluster = shards(1, 2);
    let token = hold(&cluster.nodes[0], KEY);
    cluster.nodes[2].kill();
    let _new = add_replica(&mut cluster, 0);
    wait_for_members(&cluster.nodes[0], 3);
    cluster.nodes[1].kill();
    assert_kept(&cluster.nodes[0], KEY, token);
}

#[test]
fn a_replica_migrates_to_a_shard_that_never_granted_and_each_keeps_its_own_group() {
    let mut cluster = two_shards(0);
    let migrant = add_replica(&mut cluster, 0);
    let token = hold(&cluster.nodes[0], KEY);
    let groups = |cluster: &Cluster| [0, 1].map(|node| info(&cluster.nodes[node], "group_id"));
    let before = groups(&cluster);
    replicate(&cluster, &migrant, 1);
    assert_eq!(groups(&cluster), before);
    assert_eq!(cluster.connect(1).call("DBSIZE"), 0);
    wait_for_members(&cluster.nodes[0], 1);
    assert_kept(&cluster.nodes[0], KEY, token);

    let other = hold(&cluster.nodes[1], "{a}k");
    wait_for_info(&cluster.nodes[1], "failures_tolerated", "1");
    wait_for_members(&cluster.nodes[1], 2);
    // It can join before the server's own sync, which is what drops the keys of its old slots.
    wait_until("it has synced", || {
        migrant.connect().call("ROLE").items()[3] == "connected"
    });
    cluster.nodes[1].kill();
    migrant.connect().ok("CLUSTER FAILOVER TAKEOVER");
    assert_kept(&migrant, "{a}k", other);
    assert_eq!(migrant.connect().call("DBSIZE"), 1);
}

#[test]
fn a_replica_that_is_reset_leaves_its_pair_and_has_no_lock_when_it_gets_slots() {
    let cluster = shards(1, 1);
    let (primary, reset) = (&cluster.nodes[0], &cluster.nodes[1]);
    let token = hold(primary, KEY);
    let mut c = reset.connect();
    c.ok("CLUSTER RESET HARD");
    wait_for_members(primary, 1);
    assert_kept(primary, KEY, token);

    c.ok("CLUSTER ADDSLOTSRANGE 0 16383");
    wait_until("its own cluster is up", || {
        c.call("CLUSTER INFO").text().contains("cluster_state:ok")
    });
    assert_free(reset, KEY);
    assert_ne!(info(reset, "group_id"), info(primary, "group_id"));
}

#[test]
fn del_node_scales_a_shard_down_to_its_primary_while_it_grants() {
    let cluster = shards(1, 2);
    let primary = &cluster.nodes[0];
    let (token, first) = (hold(primary, KEY), id_of(&cluster.nodes[2]));
    let del_node = |node| {
        let mut command = Command::new("redis-cli");
        command.args([
            "--cluster",
            "del-node",
            &primary.address(),
            cluster.id(node),
        ]);
        let output = command.output().expect("redis-cli runs");
        assert!(output.status.success(), "{output:?}");
        assert_kept(primary, KEY, token);
    };
    del_node(2);
    wait_for_member(primary, &first, "left");
    del_node(1);
    wait_for_members(primary, 1);
    assert_kept(primary, KEY, token);
}

/// The server sends blocked clients away then, at each round of its cron.
#[test]
fn a_replica_stays_connected_while_the_cluster_is_down() {
    let cluster = shards(1, 1);
    let mut c = cluster.connect(0);
    c.ok("CLUSTER DELSLOTS 0");
    wait_until("the cluster is down", || {
        c.call("CLUSTER INFO").text().contains("cluster_state:fail")
    });
    // The replica also comes and goes on another connection, to trade history.
    let following = |c: &mut Connection| {
        let clients = c.call("CLIENT LIST").text();
        let lines = clients
            .lines()
            .filter(|it| it.contains(" cmd=lock.follow "));
        Vec::from_iter(lines.filter_map(|it| Some(it.split(' ').next()?.to_owned())))
    };
    let before = following(&mut c);
    c.ok("CONFIG RESETSTAT");
    wait_until("the replica has called five times", || {
        let stats = c.info_field("cmdstat_lock.follow").unwrap_or_default();
        let calls = stats.split([',', '=']).nth(1).map(str::parse::<u32>);
        calls.is_some_and(|calls| calls.unwrap() >= 5)
    });
    assert!(following(&mut c).iter().any(|id| before.contains(id)));
}
