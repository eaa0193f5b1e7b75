//! `holdfast` in majority mode.

use holdfast_testkit::{
    Builder, Cluster, Server, majority_group, wait_for_counted_links, wait_until,
};

use crate::doctor::assert_findings;
use crate::process::{holdfast, run};

const NO_MAJORITY: [&str; 2] = ["grants:fail", "quorum:warn"];

fn node() -> Builder {
    Server::builder()
        .module_args("quorum-nodes 3 max-lease-ms 4000 quorum-timeout-ms 500 grace-ms 5000")
}

#[track_caller]
fn assert_says(url: &str, words: &str) {
    let report = holdfast(url, "doctor").stdout;
    assert!(report.contains(words), "{report}");
}

#[test]
fn doctor_says_how_many_more_nodes_may_fail() {
    let mut group = majority_group(&node(), 3);
    let url = group[0].url();
    for node in &group {
        assert_eq!(assert_findings(&url, node, &[]), 0);
    }
    assert_says(&url, "3 of 3 nodes are there; 1 more may fail");

    group[2].kill();
    wait_for_counted_links(&group[0], 1);
    assert_eq!(assert_findings(&url, &group[0], &["quorum:warn"]), 0);
    assert_says(&url, "2 of 3 nodes are there; 0 more may fail");

    group[1].kill();
    wait_for_counted_links(&group[0], 0);
    assert_eq!(assert_findings(&url, &group[0], &NO_MAJORITY), 1);
    assert_says(&url, "too-few-replicas");
}

#[test]
fn doctor_finds_unequal_settings_young_links_and_a_node_too_many() {
    let group = majority_group(&node(), 3);
    let (url, mut replica) = (group[0].url(), group[1].connect());
    for (name, other, own) in [
        ("quorum-nodes", 0, 3),
        ("quorum-nodes", 5, 3),
        ("quorum-timeout-ms", 400, 500),
        ("max-lease-ms", 3000, 4000),
        ("grace-ms", 6000, 5000),
    ] {
        replica.ok(format!("CONFIG SET lock.{name} {other}"));
        assert_eq!(assert_findings(&url, &group[1], &["majority:fail"]), 1);
        assert_says(&url, &format!("lock.{name} is {other} here and {own} on"));
        replica.ok(format!("CONFIG SET lock.{name} {own}"));
    }

    for node in &group {
        node.connect().ok("CONFIG SET lock.grace-ms 900000");
    }
    assert_findings(&url, &group[0], &NO_MAJORITY);
    assert_says(&url, "young-links; wait at most");

    let extra = node().replica_of(&group[0]).start();
    extra.wait_for_sync_with(&group[0]);
    assert_says(&url, "4 of 3 nodes are there");
    assert_says(&url, "too-many-replicas; detach a replica");
}

#[test]
fn doctor_wants_grace_to_cover_the_timeout_and_the_skew() {
    let settings = "quorum-nodes 3 max-lease-ms 1000 quorum-timeout-ms 3000 grace-ms 4000";
    let node = Server::builder().module_args(settings);
    let (primary, clock) = (node.clone().start(), holdfast_testkit::FakeClock::new(-2));
    let late = clock.drive(node.replica_of(&primary)).start();
    late.wait_for_sync_with(&primary);
    assert_findings(
        &primary.url(),
        &late,
        &["persistence:fail", "grace:fail", "clock:fail"],
    );
}

#[test]
fn doctor_wants_a_clusters_replicas_to_stay_in_their_shard() {
    let cluster = Cluster::start_with(&node(), 1, 2);
    let (url, primary) = (&cluster.urls()[0], &cluster.nodes[0]);
    wait_for_counted_links(primary, 2);
    primary
        .connect()
        .ok("CONFIG SET cluster-allow-replica-migration yes");
    assert_findings(url, primary, &["migration:fail"]);
    for node in &cluster.nodes {
        node.connect()
            .ok("CONFIG SET cluster-allow-replica-migration no");
    }
    assert_eq!(assert_findings(url, primary, &[]), 0);
}

#[test]
fn run_waits_for_a_majority_and_exits_with_69_if_none_comes() {
    let group = majority_group(&node(), 3);
    let (url, mut c) = (group[0].url(), group[0].connect());
    group[1..].iter().for_each(Server::pause);
    let refused = run(&url, "--lease 4s --wait 0s k", "echo ran").finish();
    assert_eq!((refused.code, refused.stdout.as_str()), (69, ""));
    assert!(refused.stderr.contains("NOQUORUM"), "{refused:?}");

    let mut patient = run(&url, "--lease 4s --wait 50s k", "echo ran");
    wait_until("it waits", || c.info_int("lock_waiters") == 1);
    group[1].resume();
    let done = patient.finish();
    assert_eq!((done.code, done.stdout.as_str()), (0, "ran\n"));
}
