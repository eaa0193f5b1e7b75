//! The testkit's own promises about one server.

use holdfast_testkit::{Server, args, build_debug_module};

#[test]
fn a_restart_keeps_the_port_and_the_data() {
    let mut server = Server::builder().without_module().start();
    let (port, pid) = (server.port(), server.pid());
    server.connect().ok(args!["SET", b"a\0 b", 7]);
    server.connect().ok("SAVE");
    server.restart();
    assert_eq!(server.port(), port);
    assert_ne!(server.pid(), pid);
    assert_eq!(server.connect_resp3().call(["GET", "a\0 b"]), "7");
}

#[test]
fn a_power_loss_leaves_a_gap_and_a_lost_disk_leaves_nothing() {
    let mut server = Server::start();
    server.connect().call("LOCK.ACQUIRE k A 60000").grant();
    server.lose_power();
    server.restart();
    assert!(server.connect().call("LOCK.ACQUIRE j B 1000").is_nil());
    assert!(!server.journal_files().is_empty());
    server.lose_disk();
    assert!(server.journal_files().is_empty());
    server.restart();
    server.connect().call("LOCK.ACQUIRE k B 1000").grant();
}

#[test]
fn a_synced_replica_has_the_primarys_writes() {
    let primary = Server::builder().without_module().start();
    let replica = Server::builder()
        .without_module()
        .replica_of(&primary)
        .start();
    primary.connect().ok("SET k v");
    replica.wait_for_sync_with(&primary);
    assert_eq!(replica.connect().call("GET k"), "v");
    replica.connect().call("DEL k").expect_error("READONLY");
}

#[test]
fn a_server_that_cannot_start_gives_its_log() {
    let builder = Server::builder()
        .without_module()
        .config("no-such-setting 1");
    assert!(builder.try_start().unwrap_err().contains("no-such-setting"));
}

#[test]
#[should_panic(expected = "the module panicked or the server crashed")]
fn a_panic_in_the_module_fails_the_test() {
    let server = Server::builder().module(build_debug_module()).start();
    server.connect().call("LOCK.PANIC");
}
