//! A Cluster's pair, whose third vote is a node of another shard. Node 2 is the replica of node 0.

use holdfast_testkit::{Cluster, wait_for, wait_for_members, wait_until};

use super::rig::{id_of, member};
use crate::support::*;

const KEY: &str = "{b}k";

/// The pair's witness, once it is settled.
fn witness_of(cluster: &Cluster, primary: usize) -> usize {
    wait_for("the pair has a witness", || {
        wait_for_members(&cluster.nodes[primary], 2);
        let id = info(&cluster.nodes[primary], "witness");
        (0..cluster.nodes.len()).find(|&node| cluster.id(node) == id)
    })
}

/// With the witness, and the token of a lock that A holds.
fn start() -> (Cluster, usize, i64) {
    let cluster = two_shards(1);
    let (witness, token) = (witness_of(&cluster, 0), hold(&cluster.nodes[0], KEY));
    (cluster, witness, token)
}

fn take_over(cluster: &mut Cluster) {
    cluster.nodes[0].kill();
    cluster.connect(2).ok("CLUSTER FAILOVER TAKEOVER");
}

#[test]
fn the_primary_goes_on_when_its_replica_dies_and_that_replica_then_cannot() {
    let (mut cluster, witness, token) = start();
    let primary = &cluster.nodes[0];
    assert!([1, 3].contains(&witness));
    assert_mentions(&member(primary, &id_of(primary)).unwrap(), "votes=1");
    wait_for_info(primary, "failures_tolerated", "1");
    cluster.nodes[2].kill();
    assert_kept(&cluster.nodes[0], KEY, token);
    let unseen = hold(&cluster.nodes[0], "{b}unseen");

    cluster.nodes[0].kill();
    cluster.nodes[2].restart();
    take_over(&mut cluster);
    assert_refuses(&cluster.nodes[2], "too-few-replicas");
    cluster.nodes[0].restart();
    assert_kept(&cluster.nodes[2], "{b}unseen", unseen);
}

#[test]
fn the_replica_goes_on_when_its_primary_dies_and_that_one_rejoins() {
    let (mut cluster, _, token) = start();
    take_over(&mut cluster);
    assert_kept(&cluster.nodes[2], KEY, token);
    cluster.nodes[0].restart();
    witness_of(&cluster, 2);
    cluster.nodes[2].kill();
    cluster.connect(0).ok("CLUSTER FAILOVER TAKEOVER");
    assert_kept(&cluster.nodes[0], KEY, token);
}

#[test]
fn a_dead_witness_stops_nothing_and_is_replaced() {
    let (mut cluster, witness, token) = start();
    cluster.nodes[witness].kill();
    assert_kept(&cluster.nodes[0], KEY, token);
    wait_for_info(&cluster.nodes[0], "warning", "no-failure-tolerated");
    wait_until("the other node of that shard is the witness", || {
        witness_of(&cluster, 0) == 4 - witness
    });
    cluster.nodes[2].kill();
    assert_kept(&cluster.nodes[0], KEY, token);
}

#[test]
fn with_the_witness_and_the_replica_dead_it_refuses_until_the_witness_returns() {
    let (mut cluster, witness, token) = start();
    cluster.nodes[witness].kill();
    cluster.nodes[2].kill();
    assert_refuses(&cluster.nodes[0], "too-few-replicas");
    cluster.nodes[witness].restart();
    assert_kept(&cluster.nodes[0], KEY, token);
}

fn lose_journal(cluster: &mut Cluster, node: usize) {
    let server = &mut cluster.nodes[node];
    server.kill();
    for file in server.journal_files() {
        std::fs::remove_file(file).unwrap();
    }
    server.restart();
}

#[test]
fn a_witness_that_lost_its_journal_does_not_vote_for_a_stale_replica() {
    let (mut cluster, witness, _) = start();
    cluster.nodes[2].kill();
    let unseen = hold(&cluster.nodes[0], "{b}unseen");
    cluster.nodes[0].kill();
    lose_journal(&mut cluster, witness);
    cluster.nodes[2].restart();
    take_over(&mut cluster);
    assert_refuses(&cluster.nodes[2], "too-few-replicas");
    cluster.nodes[0].restart();
    assert_kept(&cluster.nodes[2], "{b}unseen", unseen);
}

#[test]
fn a_witness_that_lost_its_journal_is_enrolled_anew_while_the_pair_is_whole() {
    let (mut cluster, witness, token) = start();
    cluster.nodes[witness].kill();
    wait_for_info(&cluster.nodes[0], "failures_tolerated", "0");
    lose_journal(&mut cluster, witness);
    wait_for_info(&cluster.nodes[0], "failures_tolerated", "1");
    witness_of(&cluster, 0);
    take_over(&mut cluster);
    assert_kept(&cluster.nodes[2], KEY, token);
}

#[test]
fn a_primary_that_lost_its_journal_gets_its_locks_back_from_the_replica() {
    let (mut cluster, _, token) = start();
    lose_journal(&mut cluster, 0);
    cluster.wait_until_formed();
    assert_kept(&cluster.nodes[0], KEY, token);
}

#[test]
fn a_pair_with_no_other_shard_has_no_witness_and_only_its_replica_goes_on() {
    let mut cluster = shards(1, 1);
    let token = hold(&cluster.nodes[0], KEY);
    assert_eq!(info(&cluster.nodes[0], "witness"), "none");
    // Gossip calls a new replica a primary for a while after it has joined.
    let own_replica = format!("witness {}", cluster.id(1));
    assert!(!cluster.nodes[0].log().contains(&own_replica));
    cluster.nodes[1].kill();
    assert_refuses(&cluster.nodes[0], "too-few-replicas");
    cluster.nodes[0].kill();
    cluster.nodes[1].restart();
    cluster.connect(1).ok("CLUSTER FAILOVER TAKEOVER");
    assert_kept(&cluster.nodes[1], KEY, token);
}

#[test]
fn every_node_is_killed_and_the_replica_and_the_witness_are_enough_to_go_on() {
    let (mut cluster, _, token) = start();
    cluster.nodes.iter_mut().for_each(|node| node.kill());
    cluster.nodes[1..]
        .iter_mut()
        .for_each(|node| node.restart());
    take_over(&mut cluster);
    assert_kept(&cluster.nodes[2], KEY, token);
}
