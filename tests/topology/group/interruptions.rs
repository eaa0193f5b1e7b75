//! The server's own commands and limits, which hit a replica's connection like any other.

use holdfast_testkit::{FakeClock, wait_for, wait_until};

use super::rig::*;
use crate::support::*;

#[test]
fn a_replica_redials_after_client_kill_and_no_call_fails() {
    let pair = Group::of(2);
    let (mut c, epoch) = (pair[0].connect(), info(&pair[0], "epoch"));
    for n in 0..10 {
        let replies = c.pipeline(["CLIENT KILL TYPE normal", &acquire(&format!("k{n}"), "A")]);
        assert!(replies[0].int() > 0);
        replies[1].grant();
    }
    assert_eq!(info(&pair[0], "epoch"), epoch);
}

#[test]
fn client_unblock_of_a_replicas_call_or_a_held_reply_confirms_nothing() {
    let pair = Group::of(2);
    pair.stall_links();
    let mut c = pair[0].connect();
    let follower = wait_for("the replica calls", || {
        let clients = c.call("CLIENT LIST").text();
        let line = clients.lines().find(|it| it.contains("cmd=lock.follow"))?;
        line.strip_prefix("id=")?.split(' ').next()?.parse().ok()
    });
    c.call(format!("CLIENT UNBLOCK {follower}")).int();
    let mut held = block(&pair[0], &acquire("k", "A"));
    for id in [follower, held.id()] {
        c.call(format!("CLIENT UNBLOCK {id} ERROR")).int();
    }
    assert_held(&pair[0], &mut held);
    pair.heal_links();
    held.receive().grant();
}

#[test]
fn a_replica_that_maxclients_keeps_out_says_so_and_confirms_once_there_is_room() {
    let pair = Group::of(2);
    pair.sync(1);
    let (mut admin, mut held) = (pair[0].connect(), pair[0].connect());
    held.id();
    let clients = admin.call("CLIENT LIST").text();
    let line = clients.lines().find(|it| it.contains("cmd=lock.follow"));
    let id = line.unwrap().split(' ').next().unwrap().replace("id=", "");
    admin.ok("CONFIG SET maxclients 1");
    assert_eq!(admin.call(["CLIENT", "KILL", "ID", &id]), 1);
    held.send(acquire("k", "A"));
    wait_for_info(&pair[1], "warning", "cannot-follow");
    wait_for_log(&pair[1], "cannot-follow");
    assert!(!held.has_input());
    admin.ok("CONFIG SET maxclients 100");
    held.receive().grant();
    wait_for_info(&pair[1], "warning", "none");
}

#[test]
fn a_reply_that_is_held_when_writes_are_paused_is_still_confirmed() {
    let pair = Group::of(2);
    pair.stall_links();
    let mut held = block(&pair[0], &acquire("k", "A"));
    pair[0].connect().ok(format!("CLIENT PAUSE {LONG} WRITE"));
    pair.heal_links();
    held.receive().grant();
}

#[test]
fn a_check_is_confirmed_while_writes_are_paused_and_replicates_nothing() {
    let pair = Group::of(2);
    let token = hold(&pair[0], "k");
    let mut c = pair[0].connect();
    c.ok(format!("CLIENT PAUSE {LONG} WRITE"));
    let offset = c.info_int("master_repl_offset");
    pair.stall_links();
    let mut check = block(&pair[0], &format!("LOCK.CHECK k {token}"));
    pair.heal_links();
    assert!(check.receive().int() > 0);
    assert_eq!(c.info_int("master_repl_offset"), offset);
}

#[test]
fn a_grant_whose_client_leaves_during_a_pause_is_undone_only_afterwards() {
    let pair = Group::of(2);
    pair.stall_links();
    let mut held = block(&pair[0], &acquire("k", "A"));
    let mut c = pair[0].connect();
    c.ok(format!("CLIENT PAUSE {LONG} WRITE"));
    let offset = c.info_int("master_repl_offset");
    assert_eq!(c.call(format!("CLIENT KILL ID {}", held.id())), 1);
    pair.heal_links();
    assert_eq!(c.call("EXISTS k"), 1);
    assert_eq!(c.info_int("master_repl_offset"), offset);
    c.ok("CLIENT UNPAUSE");
    wait_until("it is undone", || c.call("EXISTS k") == 0);
}

#[test]
fn a_pause_of_all_clients_drops_no_member_and_fails_no_call() {
    let group = Group::of(4);
    let token = hold(&group[0], "k");
    let mut c = group[0].connect();
    // Long enough for every member to turn silent.
    c.ok("CLIENT PAUSE 1500 ALL");
    c.call(acquire("after", "A")).grant();
    group.wait_until_formed(0, &[1, 2, 3]);
    assert_kept(&group[0], "k", token);
}

#[test]
fn a_paused_replica_confirms_and_writes_no_key_after_its_promotion_until_the_pause_ends() {
    let mut pair = Group::of(2);
    pair.stop_streams();
    let mut c = pair[1].connect();
    c.ok(format!("CLIENT PAUSE {LONG} WRITE"));
    let token = hold(&pair[0], "k");
    wait_for_log(pair.fail_over(), "Leading lock group");
    assert_eq!(c.call("DBSIZE"), 0);
    c.ok("CLIENT UNPAUSE");
    assert_kept(&pair[1], "k", token);
}

#[test]
fn a_recovery_during_a_pause_replicates_nothing_until_the_pause_ends() {
    let clock = FakeClock::new(0);
    let pair = Group::start_each(&[clock.drive(node()), node()]);
    let token = hold(&pair[0], "k");
    pair.sync(1);
    let mut c = pair[0].connect();
    c.ok(format!("CLIENT PAUSE {} WRITE", 100 * LONG));
    let (offset, epoch) = (c.info_int("master_repl_offset"), c.info_int("lock_epoch"));
    clock.set(&pair[0], 3600);
    wait_for_log(&pair[0], &format!("epoch {}", epoch + 1));
    assert_eq!(c.info_int("master_repl_offset"), offset);
    c.ok("CLIENT UNPAUSE");
    assert_kept(&pair[0], "k", token);
}

#[test]
fn a_replica_confirms_while_its_main_thread_sleeps() {
    let pair = Group::of(2);
    let mut sleeper = pair[1].connect();
    sleeper.id();
    sleeper.send("DEBUG SLEEP 600");
    for n in 0..20 {
        hold(&pair[0], &format!("k{n}"));
    }
    assert!(!sleeper.has_input());
}
