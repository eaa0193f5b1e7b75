//! The steps of "Changing a group in majority mode" in docs/operations.md, with shorter times.

use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::{
    Builder, Cluster, SentinelGroup, Server, majority_group, wait_for_counted_links, wait_until,
};

const GRACE: Duration = Duration::from_millis(3000);
const TIMES: &str = "lock.max-lease-ms 1000 lock.quorum-timeout-ms 2000 lock.grace-ms 3000";

fn node(nodes: usize) -> Builder {
    Server::builder().module_args(format!("{TIMES} quorum-nodes {nodes}"))
}

/// On the replicas, and then on the primary.
fn set_everywhere(group: &[Server], settings: &str) {
    for node in group.iter().rev() {
        let mut c = node.connect();
        c.ok(format!("CONFIG SET {settings}"));
        c.ok("CONFIG REWRITE");
    }
}

#[track_caller]
fn assert_grants(primary: &Server, lease_ms: u64) {
    let mut c = primary.connect();
    let owner = c.call("LOCK.NEWOWNER").text();
    c.call(format!("LOCK.ACQUIRE {owner} {owner} {lease_ms}"))
        .grant();
}

/// Whether a grant now depends on more replicas than the first `kept`.
fn needs_more_than(kept: usize, group: &[Server]) -> bool {
    let others = &group[1 + kept..];
    others.iter().for_each(Server::pause);
    let mut c = group[0].connect();
    let reply = c.call("LOCK.ACQUIRE probe A 1000");
    others.iter().for_each(Server::resume);
    wait_until("it grants again", || c.info_int("lock_can_grant") == 1);
    reply.error_code() == Some("UNCONFIRMED")
}

#[test]
fn turning_the_mode_on_and_off_pauses_nothing_and_outlives_a_restart() {
    let mut group = vec![Server::start()];
    group.extend([group[0].start_replica(), group[0].start_replica()]);
    sleep(GRACE);

    set_everywhere(&group, TIMES);
    assert_grants(&group[0], 1000);
    set_everywhere(&group, "lock.quorum-nodes 3");
    assert_grants(&group[0], 1000);
    assert!(needs_more_than(0, &group));
    group[2].restart();
    assert_eq!(group[2].connect().info_int("lock_quorum_nodes"), 3);

    set_everywhere(&group, "lock.quorum-nodes 0");
    assert!(!needs_more_than(0, &group));
    assert_grants(&group[0], 1000);
}

#[test]
fn a_replica_is_replaced_under_sentinel_while_the_primary_grants() {
    let mut group = SentinelGroup::start_with(&node(3), 2);
    wait_for_counted_links(&group.nodes[0], 2);
    group.set_down_after(Duration::from_secs(60));

    group.nodes[2].shut_down();
    wait_for_counted_links(&group.nodes[0], 1);
    assert_grants(&group.nodes[0], 1000);
    let follow = format!("replicaof 127.0.0.1 {}", group.links[0].port());
    let new = node(3).config(follow).start();
    assert_grants(&group.nodes[0], 1000);
    let service = SentinelGroup::SERVICE;
    for sentinel in &group.sentinels {
        let mut c = sentinel.connect();
        assert_eq!(c.call(format!("SENTINEL RESET {service}")), 1);
        wait_until("it knows the two replicas and its peers", || {
            let primary = c.call(format!("SENTINEL MASTER {service}"));
            *primary.field("num-slaves") == "2" && *primary.field("num-other-sentinels") == "2"
        });
    }
    wait_for_counted_links(&group.nodes[0], 2);

    group.nodes[1].kill();
    assert_grants(&group.nodes[0], 1000);
    drop(new);
}

#[test]
fn a_replica_is_replaced_in_a_cluster_while_the_primary_grants() {
    let node = node(3).config("cluster-allow-replica-migration no");
    let mut cluster = Cluster::start_with(&node, 1, 2);
    wait_for_counted_links(&cluster.nodes[0], 2);
    let [primary_id, old_id] = [0, 2].map(|node| cluster.connect(node).call("CLUSTER MYID").text());

    cluster.nodes[2].shut_down();
    let new = node.config("cluster-enabled yes").start();
    let mut c = new.connect();
    c.ok(format!(
        "CLUSTER MEET 127.0.0.1 {}",
        cluster.nodes[0].port()
    ));
    wait_until("it has met the primary", || {
        c.call(format!("CLUSTER REPLICATE {primary_id}")) == "OK"
    });
    assert_grants(&cluster.nodes[0], 1000);
    for node in [0, 1] {
        cluster.connect(node).ok(format!("CLUSTER FORGET {old_id}"));
    }
    new.wait_for_sync_with(&cluster.nodes[0]);
    wait_for_counted_links(&cluster.nodes[0], 2);

    cluster.nodes[1].kill();
    assert_grants(&cluster.nodes[0], 1000);
}

#[test]
fn a_group_grows_to_five_nodes_and_shrinks_to_three_while_it_grants() {
    let mut group = majority_group(&node(3), 3);
    set_everywhere(&group, "lock.quorum-nodes 5");
    assert_grants(&group[0], 1000);
    for _ in 0..2 {
        group.push(node(5).replica_of(&group[0]).start());
        assert_grants(&group[0], 1000);
    }
    wait_for_counted_links(&group[0], 4);
    assert!(!needs_more_than(2, &group));
    assert!(needs_more_than(1, &group));

    group.truncate(3);
    wait_for_counted_links(&group[0], 2);
    assert_grants(&group[0], 1000);
    sleep(GRACE);
    set_everywhere(&group, "lock.quorum-nodes 3");
    group[2].kill();
    assert_grants(&group[0], 1000);
}

#[test]
fn the_longest_lease_is_raised_and_lowered_while_the_group_grants() {
    let group = majority_group(&node(3), 3);
    let mut c = group[0].connect();
    c.call("CONFIG SET lock.max-lease-ms 2000")
        .expect_error("ERR");
    // The links are now older than the new grace period.
    sleep(Duration::from_millis(1000));
    set_everywhere(&group, "lock.grace-ms 4000");
    assert_grants(&group[0], 1000);
    set_everywhere(&group, "lock.max-lease-ms 2000");
    assert_grants(&group[0], 2000);

    set_everywhere(&group, "lock.max-lease-ms 1000");
    assert_grants(&group[0], 1000);
    sleep(Duration::from_millis(4000));
    set_everywhere(&group, "lock.grace-ms 3000");
    assert_grants(&group[0], 1000);
    c.call("LOCK.ACQUIRE k A 2000").expect_error("ERR");
}
