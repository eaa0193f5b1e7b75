//! A token floor that is far ahead of the clock, and the way back that docs/operations.md describes.

use holdfast_testkit::{FakeClock, wait_for_members};

use crate::support::*;
use crate::uninstall::documented_removal_script;

const WARNING: &str = "s ahead of the clock";

fn wait_for_warnings(server: &Server, count: usize) {
    wait_until("the jump is logged", || server.log().contains(WARNING));
    let_pass(&mut server.connect(), A_FEW_TICKS_MS);
    assert_eq!(server.log().matches(WARNING).count(), count);
}

#[test]
fn a_jump_by_restore_is_logged_once() {
    let (_source, mut source) = start();
    source.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    source.call("LOCK.ACQUIRE k A 90000").grant();
    let (server, mut c) = start();
    c.ok(args!["RESTORE", "k", 90000, source.call("DUMP k").bytes()]);
    c.call("LOCK.ACQUIRE j A 90000").grant();
    wait_for_warnings(&server, 1);
}

#[test]
fn a_wrong_clock_is_logged_once_it_is_corrected() {
    let clock = FakeClock::new(86_400);
    let server = clock.drive(Server::builder()).start();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let_pass(&mut c, A_FEW_TICKS_MS);
    assert!(!server.log().contains(WARNING));
    clock.set(&server, 0);
    wait_for_warnings(&server, 1);
}

#[test]
fn the_manuals_steps_bring_the_floor_of_a_primary_and_its_replica_back_to_the_clock() {
    let mut primary = Server::builder().config(DURABLE).start();
    let mut replica = Server::builder()
        .config(DURABLE)
        .replica_of(&primary)
        .start();
    let mut c = primary.connect();
    c.ok("SET data kept");
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    c.call("LOCK.ACQUIRE k A 900000").grant();
    replica.wait_for_sync_with(&primary);

    for node in [&mut primary, &mut replica] {
        node.restart_with(|b| b.module_args("save-token-floor no"));
    }
    wait_for_members(&primary, 2);
    primary
        .connect()
        .call(["EVAL", documented_removal_script(), "0"]);
    replica.wait_for_sync_with(&primary);
    for node in [&primary, &replica] {
        let mut c = node.connect();
        finish_aof_rewrite(&mut c);
        c.save();
        rewrite_aof(&mut c);
    }
    for node in [&mut primary, &mut replica] {
        node.shut_down();
    }
    for node in [&mut primary, &mut replica] {
        delete_journal(node);
        node.restart_with(|b| b.module_args(""));
    }

    let token = primary
        .connect()
        .call("LOCK.ACQUIRE k B 90000")
        .grant()
        .token;
    assert!(token < FAR_FLOOR);
    replica.wait_for_sync_with(&primary);
    assert_eq!(replica.connect().info_int("lock_token_floor"), token);
    assert_eq!(primary.connect().call("GET data"), "kept");
}
