//! The tool on older modules, as it is run before an upgrade.
//! Apart from the other tests, because it builds those releases: `make test-operations`.

#[allow(dead_code)]
#[path = "cli/process.rs"]
mod process;

use holdfast_testkit::{Builder, Server, released_module};
use process::holdfast;

fn old_node() -> Builder {
    Server::builder().module(released_module("0.2.0"))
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
fn the_last_release_without_its_majority_fails() {
    let settings = "quorum-nodes 3 max-lease-ms 1 quorum-timeout-ms 1 grace-ms 2";
    let server = old_node().module_args(settings).start();
    assert_says(&server, 1, "an older release is loaded");
    assert_says(&server, 1, "it cannot grant: too-few-replicas");
}

#[test]
fn an_older_replica_of_a_new_primary_is_named() {
    let primary = Server::start();
    let replica = old_node().replica_of(&primary).start();
    replica.wait_for_sync_with(&primary);
    assert_says(&primary, 0, "an older release is loaded");
}

#[test]
fn a_lock_of_the_first_release_can_be_broken() {
    let server = Server::builder().module(released_module("0.1.0")).start();
    server.connect().call("LOCK.ACQUIRE k A 600000").grant();
    let broken = holdfast(&server.url(), "break k --json");
    assert_eq!(broken.json()[0]["weight"], 1);
    assert_eq!(server.connect().call("EXISTS k"), 0);
}
