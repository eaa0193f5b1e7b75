//! What a replica needs in order to join, and what happens if it lacks that.

use std::fs;

use holdfast_testkit::{Builder, source_address, wait_until};

use super::rig::*;
use crate::support::*;

/// It replicates as a user that has only these commands beyond the server's own needs.
fn restricted(commands: &str) -> Builder {
    node()
        .config(format!(
            "user repl on >secret +psync +replconf +ping {commands}"
        ))
        .config("masteruser repl\nmasterauth secret")
}

/// Both ends warn, and the replica names this cure.
#[track_caller]
fn assert_both_warn(pair: &Group, cure: &str) {
    wait_for_info(&pair[1], "warning", "cannot-follow");
    assert_mentions(&info(&pair[1], "warning_text"), cure);
    wait_for_log(&pair[1], cure);
    wait_for_log(&pair[0], "replica-not-joined");
    assert_eq!(info(&pair[0], "warning"), "replica-not-joined");
}

#[test]
fn a_replication_user_needs_only_one_more_command() {
    let mut trio = Group::start(&restricted("+lock.follow"), 3);
    let token = hold(&trio[0], "k");
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn without_that_command_both_ends_warn_until_it_is_given() {
    let pair = Group::unformed(&[restricted(""), restricted("")]);
    assert_both_warn(&pair, "+lock.follow");
    pair[0].connect().ok("ACL SETUSER repl +lock.follow");
    pair.wait_until_formed(0, &[1]);
    wait_for_info(&pair[0], "warning", "no-failure-tolerated");
    assert_eq!(info(&pair[1], "warning"), "none");
}

#[test]
fn a_replica_that_is_promoted_before_it_could_join_refuses_even_after_a_restart_until_force() {
    let mut pair = Group::unformed(&[restricted(""), restricted("")]);
    let token = hold(&pair[0], "k");
    pair.sync(1);
    let text = assert_refuses(pair.fail_over(), "unknown-group");
    assert_mentions(&text, "LOCK.RECOVER FORCE");
    pair[1].connect().save();
    pair[1].restart();
    force(&pair[1], "unknown-group");
    assert_kept(&pair[1], "k", token);
}

#[test]
fn such_a_replica_recovers_from_a_member_that_is_attached_to_it() {
    let mut pair = Group::unformed(&[restricted(""), restricted("+lock.follow")]);
    pair.sync(1);
    pair.cut_links();
    let token = hold(&pair[0], "k");
    pair.promote(1);
    assert_refuses(&pair[1], "unknown-group");
    pair.follow(0, 1);
    assert_kept(&pair[1], "k", token);
}

#[test]
fn with_config_renamed_a_replica_cannot_read_its_password_and_both_ends_warn() {
    // The tests' own connections need no password, and may not follow.
    let primary =
        restricted("+lock.follow").config("user default on nopass ~* &* +@all -lock.follow");
    let replica = restricted("").config("rename-command CONFIG SETTINGS");
    let mut pair = Group::unformed(&[primary, replica]);
    assert_both_warn(&pair, "CONFIG");
    wait_for_reason(pair.fail_over(), "unknown-group");
}

#[test]
fn with_config_renamed_and_requirepass_the_replica_names_the_cure() {
    let primary = node().config("requirepass secret").start();
    let replica = node().config("masterauth secret\nrename-command CONFIG \"\"");
    let replica = replica.replica_of(&primary).start();
    wait_for_info(&replica, "warning", "cannot-follow");
    assert_mentions(&info(&replica, "warning_text"), "CONFIG");
    replica.connect().ok("REPLICAOF NO ONE");
    wait_for_reason(&replica, "unknown-group");
}

#[test]
fn without_a_password_a_group_needs_none_of_config_role_and_info() {
    let hidden = ["CONFIG", "ROLE", "INFO"].map(|it| format!("rename-command {it} \"\""));
    let node = node().config(hidden.join("\n"));
    let mut pair = Group::unformed(&[node.clone(), node]);
    // Only a primary with another member says this.
    wait_for_log(&pair[0], "no-failure-tolerated");
    let token = hold(&pair[0], "k");
    let mut c = pair.fail_over().connect();
    assert!(c.call(format!("LOCK.CHECK k {token}")).int() > 0);
}

#[test]
fn a_replica_redials_with_a_password_that_has_been_changed() {
    let pair = Group::start(&restricted("+lock.follow"), 2);
    let mut c = pair[0].connect();
    c.ok("ACL SETUSER repl resetpass >changed");
    pair[1].connect().ok("CONFIG SET masterauth changed");
    c.call("CLIENT KILL USER repl").int();
    assert_free(&pair[0], "k");
}

#[test]
fn a_replica_dials_from_its_bind_source_addr() {
    let primary = node().config("protected-mode no").start();
    let source = source_address(7);
    let replica = node().config(format!("bind-source-addr {source}"));
    let _replica = replica.replica_of(&primary).start();
    wait_until("it follows from that address", || {
        let clients = primary.connect().call("CLIENT LIST").text();
        let mut calls = clients.lines().filter(|it| it.contains("cmd=lock.follow"));
        calls.any(|line| line.contains(&format!(" addr={source}:")))
    });
}

#[test]
fn a_replica_whose_journal_is_unusable_says_so_and_confirms_nothing_until_it_is_removed() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "k");
    trio[1].kill();
    for file in trio[1].journal_files() {
        fs::write(file, [0xab; 4096]).unwrap();
    }
    trio[1].restart();
    wait_for_info(&trio[1], "warning", "cannot-follow");
    assert_mentions(&info(&trio[1], "warning_text"), "journal");
    trio.link(2).stall();
    let mut held = block(&trio[0], &acquire("held", "A"));
    trio.sync(1);
    assert_held(&trio[0], &mut held);
    trio.heal_links();
    held.receive().grant();

    trio[1].lose_disk();
    trio[1].restart();
    trio.wait_until_formed(0, &[1, 2]);
    assert_kept(trio.fail_over(), "k", token);
}
