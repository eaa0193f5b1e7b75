//! The episodes: each "On" in the table of faults of docs/guarantees.md, and routine changes.

use holdfast_testkit::{Builder, wait_until};

use super::scene::Scene;
use crate::deployment::Deployment;
use crate::deployment::Topology::{self, Cluster, Lone, Sentinel};

/// Longer than it takes for a member to count as silent.
const A_WHILE_MS: usize = 1500;

const EVERYWHERE: &[Topology] = &[Lone, Sentinel(1), Cluster(1), Sentinel(2)];
const GROUPS: &[Topology] = &[Sentinel(1), Cluster(1), Sentinel(2)];
const FAILOVERS: &[Topology] = &[Sentinel(1), Cluster(1), Sentinel(2), Cluster(2)];
/// A pair without a witness refuses while its replica is dead.
const MAJORITIES: &[Topology] = &[Cluster(1), Sentinel(2)];
const TRIO: &[Topology] = &[Sentinel(2)];

pub struct Episode {
    pub name: &'static str,
    pub topologies: &'static [Topology],
    pub configure: fn(Builder) -> Builder,
    pub steps_clocks: bool,
    /// It leaves every node running.
    pub play: fn(&mut Scene),
}

pub fn episodes() -> Vec<Episode> {
    let episode = |name, topologies, play| Episode {
        name,
        topologies,
        configure: |stock| stock,
        steps_clocks: false,
        play,
    };
    vec![
        episode("The primary restarts", EVERYWHERE, |it| {
            restart(it, it.primary)
        }),
        episode(
            "The primary is killed, and starts at once",
            EVERYWHERE,
            |it| {
                it.node(it.primary).restart();
            },
        ),
        episode("All are killed, and start at once", GROUPS, kill_all),
        episode("The replicas restart in turn", GROUPS, restart_replicas),
        episode("The primary loses power, and returns", GROUPS, lose_power),
        Episode {
            configure: |stock| stock.config("appendonly yes\nappendfsync always"),
            ..episode("The same, with `appendfsync always`", &[Lone], lose_power)
        },
        Episode {
            steps_clocks: true,
            ..episode(
                "The primary's clock steps forward, and back",
                EVERYWHERE,
                step_clock,
            )
        },
        episode("A planned failover", FAILOVERS, |it| {
            fail_over(it);
        }),
        episode("The primary dies", FAILOVERS, primary_dies),
        episode("The primary hangs", GROUPS, primary_hangs),
        episode("The primary loses its disk", GROUPS, primary_loses_its_disk),
        episode("A replica dies", MAJORITIES, replica_dies),
        episode(
            "A replica loses its disk",
            MAJORITIES,
            replica_loses_its_disk,
        ),
        episode("Each node is replaced in turn", GROUPS, replace_each),
        episode("Scaling down to one node", GROUPS, scale_down),
        episode(
            "A replica freezes, and is replaced at a new address",
            TRIO,
            replace_frozen,
        ),
        episode("A read replica is added", TRIO, add_replica),
        Episode {
            configure: secure,
            ..episode(
                "The primary dies, with mutual TLS and a minimal user",
                TRIO,
                primary_dies,
            )
        },
    ]
}

fn secure(node: Builder) -> Builder {
    node.mutual_tls()
        .config("user default on nopass ~* &* +@all -psync -sync -lock.follow")
        .config("user replica on >secret +psync +replconf +ping +lock.follow")
        .config("masteruser replica\nmasterauth secret")
}

fn restart(it: &mut Scene, node: usize) {
    it.node(node).shut_down();
    it.node(node).restart();
}

fn kill_all(it: &mut Scene) {
    let group = it.group();
    group.iter().for_each(|&node| it.node(node).kill());
    group.iter().for_each(|&node| it.node(node).restart());
}

fn restart_replicas(it: &mut Scene) {
    for replica in it.replicas.clone() {
        restart(it, replica);
        it.await_whole();
    }
}

fn lose_power(it: &mut Scene) {
    it.node(it.primary)
        .lose_power_at(|lengths| *lengths.start());
    it.node(it.primary).restart();
}

/// The step is longer than the shorter lease.
fn step_clock(it: &mut Scene) {
    for offset_seconds in [90, 0] {
        it.set_clock(it.primary, offset_seconds);
        it.await_grants(500);
    }
}

/// Returns the new primary.
fn fail_over(it: &mut Scene) -> usize {
    let group = it.group();
    wait_until("a failover begins", || it.deployment.fail_over(group[1]));
    it.await_successor(group[0])
}

fn primary_dies(it: &mut Scene) {
    it.node(it.primary).kill();
    it.await_successor(it.primary);
    it.node(it.primary).restart();
}

fn primary_hangs(it: &mut Scene) {
    it.node(it.primary).pause();
    it.await_successor(it.primary);
    it.node(it.primary).resume();
}

/// Under Sentinel it returns at once, as an empty primary. A Cluster no longer knows it.
fn primary_loses_its_disk(it: &mut Scene) {
    it.node(it.primary).lose_disk();
    if let Deployment::Cluster(_) = it.deployment {
        let successor = it.await_successor(it.primary);
        it.deployment.readmit(it.primary, successor);
    } else {
        it.node(it.primary).restart();
    }
}

fn replica_dies(it: &mut Scene) {
    it.node(it.replicas[0]).kill();
    it.await_grants(A_WHILE_MS);
    it.node(it.replicas[0]).restart();
}

fn replica_loses_its_disk(it: &mut Scene) {
    it.node(it.replicas[0]).lose_disk();
    it.await_grants(A_WHILE_MS);
    it.deployment.readmit(it.replicas[0], it.primary);
}

/// Each node is shut down, and one with an empty disk and another address takes its place.
fn replace_each(it: &mut Scene) {
    let replace = |it: &mut Scene, node| {
        let primary = it.group()[0];
        it.node(node).shut_down();
        it.node(node).lose_disk();
        it.deployment.change_address(node);
        it.deployment.readmit(node, primary);
        it.await_whole();
    };
    for replica in it.replicas.clone() {
        replace(it, replica);
    }
    fail_over(it);
    it.await_whole();
    replace(it, it.primary);
}

fn scale_down(it: &mut Scene) {
    for replica in it.replicas.clone() {
        it.node(replica).shut_down();
        it.await_grants(A_WHILE_MS);
    }
    for replica in it.replicas.clone() {
        it.node(replica).restart();
    }
}

fn replace_frozen(it: &mut Scene) {
    it.node(it.replicas[0]).pause();
    it.await_grants(A_WHILE_MS);
    it.start_spare();
    it.await_members(3);
    it.await_grants(100);
    // The frozen node comes back, for the next run.
    it.node(it.replicas[0]).resume();
    it.await_members(4);
    it.stop_spare();
}

fn add_replica(it: &mut Scene) {
    it.start_spare();
    it.await_members(4);
    it.await_grants(A_WHILE_MS);
    it.stop_spare();
}
