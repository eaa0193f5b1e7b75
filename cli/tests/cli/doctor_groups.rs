//! What stops a Cluster or a Sentinel group from granting.

use std::time::Duration;

use holdfast_testkit::{Cluster, Reply, SentinelGroup, Server, wait_for, wait_until};

use crate::doctor::assert_line;
use crate::process::{Finished, holdfast};

#[test]
fn a_cluster_with_a_moving_slot_a_slot_of_nobodys_or_a_dead_primary() {
    let node = Server::builder().config("cluster-require-full-coverage no");
    let mut cluster = Cluster::start_with(&node, 3, 0);
    let (url, mut c) = (cluster.urls().remove(0), cluster.connect(0));
    let doctor = |code| {
        let done = holdfast(&url, "doctor");
        assert_eq!(done.code, code, "{}", done.stdout);
        done
    };
    assert_eq!(doctor(0).stdout.matches("can grant now").count(), 3);

    let target = cluster.connect(1).call("CLUSTER MYID").text();
    c.ok(format!("CLUSTER SETSLOT 0 MIGRATING {target}"));
    assert_line(&doctor(0), "cluster", "warn", &["slot 0 is moving"]);
    c.ok("CLUSTER SETSLOT 0 STABLE");

    c.ok("CLUSTER DELSLOTS 0 1");
    assert_line(
        &doctor(1),
        "cluster",
        "FAIL",
        &["serves 2 of the slots", "--cluster fix"],
    );
    c.ok("CONFIG SET cluster-require-full-coverage yes");
    c.ok("CLUSTER DELSLOTS 2");
    wait_until("it is down", || {
        c.call("CLUSTER INFO").text().contains("cluster_state:fail")
    });
    assert_line(&doctor(1), "grants", "FAIL", &["cluster is down"]);

    c.ok("CLUSTER ADDSLOTS 0 1 2");
    c.ok("CONFIG SET cluster-node-timeout 500");
    cluster.nodes[2].kill();
    wait_until("it is missed", || {
        c.call("CLUSTER NODES").text().contains("fail")
    });
    let done = doctor(1);
    assert_line(
        &done,
        "cluster",
        "FAIL",
        &["out of reach", "FAILOVER FORCE"],
    );
    assert_line(&done, "reachable", "FAIL", &["start it"]);
}

fn sentinel_group() -> SentinelGroup {
    let group = SentinelGroup::start_with(&Server::builder(), 2);
    group.set_down_after(Duration::from_secs(900));
    group
}

/// Names only the first Sentinel, which leads to the others.
fn doctor(group: &SentinelGroup) -> Finished {
    let (sentinel, service) = (group.sentinels[0].url(), SentinelGroup::SERVICE);
    let words = format!("doctor --sentinel {sentinel} --service {service}");
    holdfast(&group.nodes[0].url(), &words)
}

#[test]
fn sentinels_that_disagree() {
    let group = sentinel_group();
    let done = doctor(&group);
    assert_eq!(done.code, 0, "{}", done.stdout);
    assert_eq!(done.stdout.matches("can fail it over").count(), 3);

    let mut last = group.sentinels[2].connect();
    last.ok("SENTINEL REMOVE locks");
    let done = doctor(&group);
    assert_line(
        &done,
        "sentinel",
        "FAIL",
        &["does not know", "SENTINEL MONITOR"],
    );

    let stranger = Server::start();
    last.ok(format!(
        "SENTINEL MONITOR locks 127.0.0.1 {} 2",
        stranger.port()
    ));
    let done = doctor(&group);
    assert_line(
        &done,
        "sentinel",
        "FAIL",
        &[&stranger.address(), "SENTINEL REMOVE"],
    );
    assert_line(
        &done,
        "replication",
        "FAIL",
        &["second primary", "REPLICAOF"],
    );
    assert_eq!(done.code, 1);
}

#[test]
fn sentinels_that_cannot_reach_a_replica_that_runs() {
    let group = sentinel_group();
    group.links[2].stall_from(SentinelGroup::SOURCE_ADDRESS);
    let problem = format!(
        "reach or log in to the node 127.0.0.1:{}",
        group.links[2].port()
    );
    let mut c = group.sentinels[0].connect();
    wait_until("the silence has lasted", || {
        let replicas = c.call("SENTINEL REPLICAS locks");
        let silence = |it: &Reply| {
            it.field("last-ok-ping-reply")
                .text()
                .parse::<u64>()
                .unwrap()
        };
        replicas.items().iter().any(|it| silence(it) > 5000)
    });
    let done = doctor(&group);
    assert_line(&done, "sentinel", "FAIL", &[&problem]);
    assert_eq!(done.code, 1);
}

#[test]
fn sentinels_whose_replicas_are_dead_or_may_not_be_promoted() {
    let mut group = sentinel_group();
    group.nodes[1].connect().ok("CONFIG SET replica-priority 0");
    group.nodes[2].kill();
    let done = wait_for("every Sentinel has noticed", || {
        let done = doctor(&group);
        (!done.stdout.contains("can fail it over")).then_some(done)
    });
    assert_line(&done, "sentinel", "FAIL", &["no replica to promote"]);
}

#[test]
fn sentinels_that_could_not_fail_over_and_then_a_dead_primary() {
    let mut group = sentinel_group();
    group.nodes[2].kill();
    group.sentinels[1..].iter_mut().for_each(Server::kill);
    let mut c = group.sentinels[0].connect();
    c.ok("SENTINEL SET locks down-after-milliseconds 2000");
    wait_until("doctor has noticed", || {
        doctor(&group).stdout.contains("no failover is possible")
    });
    let done = doctor(&group);
    assert_line(&done, "sentinel", "warn", &["SENTINEL RESET"]);
    assert_line(&done, "reachable", "warn", &["start it"]);
    assert_line(&done, "sentinel", "FAIL", &["no failover is possible"]);
    assert_eq!(done.code, 1, "{}", done.stdout);

    group.nodes[0].kill();
    wait_until("it is missed", || {
        let primary = c.call("SENTINEL MASTER locks");
        primary.field("flags").text().contains("s_down")
    });
    let done = doctor(&group);
    assert_line(&done, "sentinel", "FAIL", &["for down"]);
    assert_line(&done, "reachable", "FAIL", &["start it"]);
    assert_eq!(done.code, 69);
}
