//! `holdfast doctor` on older modules. That of 0.1.0 does not say whether it can grant.
//! Apart from the other tests, because it builds those releases: `make test-operations`.

#[allow(dead_code)]
#[path = "cli/process.rs"]
mod process;

use holdfast_testkit::{Builder, Cluster, Server, released_module};
use process::holdfast;

fn old_node() -> Builder {
    Server::builder().module(released_module("0.1.0"))
}

#[track_caller]
fn assert_says(server: &Server, code: i32, words: &str) {
    let done = holdfast(&server.url(), "doctor --connect-timeout 2s");
    assert!(
        done.code == code && done.stdout.contains(words),
        "{}",
        done.stdout
    );
}

#[test]
fn an_older_module_is_named_and_so_is_what_stops_it() {
    for (command, cause) in [
        ("CONFIG SET lock.grace-ms 900000", "grace period"),
        ("CONFIG SET maxmemory 1", "out of memory"),
        (
            "CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru",
            "may evict",
        ),
        (
            "CONFIG SET min-replicas-to-write 1",
            "too few good replicas",
        ),
        ("CLIENT PAUSE 900000 WRITE", "paused"),
    ] {
        let server = old_node().start();
        assert_says(&server, 0, "an older release is loaded");
        server.connect().ok(command);
        assert_says(&server, 1, cause);
    }
}

#[test]
fn a_pause_is_found_on_any_primary_of_a_cluster() {
    let cluster = Cluster::start_with(&old_node(), 2, 0);
    assert_says(&cluster.nodes[0], 0, "can grant now");
    cluster.connect(1).ok("CLIENT PAUSE 900000 WRITE");
    assert_says(&cluster.nodes[0], 1, "paused");
}

#[test]
fn the_last_release_without_its_majority_fails() {
    let node = Server::builder().module(released_module("0.2.0"));
    let settings = "quorum-nodes 3 max-lease-ms 1 quorum-timeout-ms 1 grace-ms 2";
    let server = node.module_args(settings).start();
    assert_says(&server, 1, "an older release is loaded");
    assert_says(&server, 1, "it cannot grant: too-few-replicas");
}

#[test]
fn an_older_replica_of_a_new_primary_is_named() {
    let primary = Server::start();
    let node = Server::builder().module(released_module("0.2.0"));
    let replica = node.replica_of(&primary).start();
    replica.wait_for_sync_with(&primary);
    assert_says(&primary, 0, "an older release is loaded");
}
