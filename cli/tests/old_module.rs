//! `holdfast doctor` on the module of 0.1.0, which does not say whether it can grant.
//! Apart from the other tests, because it builds that release: `make test-operations`.

#[allow(dead_code)]
#[path = "cli/process.rs"]
mod process;

use holdfast_testkit::{Builder, Cluster, Server, released_module};
use process::holdfast;

fn old_node() -> Builder {
    let node = Server::builder().module(released_module("0.1.0"));
    node.config("appendonly yes\nappendfsync always")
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
fn an_older_replica_of_a_primary_in_majority_mode_fails() {
    let primary = Server::start();
    let replica = old_node().replica_of(&primary).start();
    replica.wait_for_sync_with(&primary);
    let settings = "lock.quorum-nodes 3 lock.max-lease-ms 1000 lock.grace-ms 2000";
    primary.connect().ok(format!("CONFIG SET {settings}"));
    assert_says(&primary, 1, "too old for majority mode; upgrade it");
}
