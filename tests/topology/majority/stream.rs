//! What the mode adds to the replication stream, and when it must add nothing.

use std::fs;

use holdfast_testkit::{wait_for, wait_until};

use super::group::*;
use crate::support::LONG;

#[test]
fn getack_and_the_vouch_reach_replicas_outside_any_transaction_and_no_aof() {
    let mut group = Group::settled_with(&node().config("appendonly yes"));
    let (mut c, mut replica) = (group.connect(0), group.connect(1));
    group.nodes[2].kill();
    replica.ok("CONFIG RESETSTAT");
    group.follow(1, 0);
    wait_until("it has vouched", || calls(&mut replica, "lock.vouch") > 0);
    wait_for_reason(&mut c, "none");
    for n in 0..20 {
        c.call(acquire(&format!("k{n}"), "A")).grant();
    }
    group.sync(1, 0);
    assert!(calls(&mut replica, "replconf") > 20);
    assert_eq!(calls(&mut replica, "multi"), 0);

    for node in &group.nodes[..2] {
        // A server may put a write off while it syncs or rewrites, and a rewrite removes files.
        let aof = wait_for("the AOF has the last grant", || {
            let files = fs::read_dir(node.dir().join("appendonlydir")).unwrap();
            let contents = files.map(|file| fs::read(file.unwrap().path()).ok());
            let bytes = contents.collect::<Option<Vec<_>>>()?.concat();
            Some(String::from_utf8_lossy(&bytes).to_lowercase()).filter(|aof| aof.contains("k19"))
        });
        assert!(!aof.contains("vouch") && !aof.contains("getack"), "{aof}");
    }
}

#[test]
fn a_pause_holds_back_getack_and_the_vouch_until_it_ends() {
    let mut group = Group::settled();
    let (mut c, mut admin) = (group.connect(0), group.connect(0));
    group.nodes[2].kill();
    group.link(1).stall();
    // Both run in one round of the event loop, so the pause begins before the GETACK is sent.
    group.nodes[0].pause();
    c.send(acquire("k", "A"));
    admin.send(format!("CLIENT PAUSE {LONG} WRITE"));
    group.nodes[0].resume();
    assert_eq!(admin.receive(), "OK");

    let offset = admin.info_int("master_repl_offset");
    admin.ok("CONFIG RESETSTAT");
    group.follow(1, 0);
    wait_until(
        "the new link is the one that stands for the replica",
        || {
            admin.info_int("sync_partial_ok") == 1
                && admin.info_int("lock_quorum_links_counted") == 0
        },
    );
    assert_eq!(admin.info_int("master_repl_offset"), offset);
    admin.ok("CLIENT UNPAUSE");
    c.receive();
    wait_for_reason(&mut admin, "none");
    assert!(calls(&mut group.connect(1), "lock.vouch") > 0);
    c.call(acquire("other", "A")).grant();
}

#[test]
fn the_mode_works_where_role_and_info_are_renamed_away() {
    let mut group = Group::settled();
    let hidden = "rename-command ROLE \"\"\nrename-command INFO \"\"";
    group.nodes[0].restart_with(|node| node.config(hidden));
    let mut c = group.connect(0);
    c.call(format!("{} WAIT {LONG}", acquire("k", "A"))).grant();
    group.stall_links();
    c.call(acquire("other", "A")).expect_error("UNCONFIRMED");
}

#[test]
fn an_idle_group_and_one_with_the_mode_off_read_and_send_nothing() {
    let group = Group::settled();
    let (mut c, mut replica) = (group.connect(0), group.connect(1));
    c.call(acquire("k", "A")).grant();
    group.sync(1, 0);
    for server in [&mut c, &mut replica] {
        server.ok("CONFIG RESETSTAT");
    }
    c.pipeline(["SET a b", "LOCK.RELEASE k A"]);
    c.ok("CONFIG SET lock.quorum-nodes 0");
    c.call(acquire("k", "A")).grant();
    group.sync(1, 0);
    assert_eq!(calls(&mut c, "role"), 0);
    assert_eq!(calls(&mut replica, "replconf"), 0);
}
