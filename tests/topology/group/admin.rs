//! LOCK.FORGET and LOCK.RECOVER FORCE, and the internal commands when a client sends them.

use holdfast_testkit::{Server, args, wait_for_members};

use super::rig::*;
use crate::support::*;

#[test]
fn forget_drops_a_dead_member_so_that_the_remaining_pair_can_fail_over() {
    let mut trio = Group::of(3);
    let (token, dead) = (hold(&trio[0], "k"), id_of(&trio[2]));
    trio[2].kill();
    wait_for_member(&trio[0], &dead, "silent");
    trio[0].connect().ok(["LOCK.FORGET", &dead]);
    trio.wait_until_formed(0, &[1]);
    assert_kept(trio.fail_over(), "k", token);

    trio[2].restart();
    trio.wait_until_formed(1, &[2]);
}

#[test]
fn forget_is_refused_for_a_present_or_unknown_member_on_a_replica_and_without_a_majority() {
    let mut trio = Group::of(3);
    let [own, other] = [0, 1].map(|node| id_of(&trio[node]));
    let mut c = trio[0].connect();
    for (id, why) in [(&*own, "present"), ("0123456789abcdef", "no member")] {
        assert_mentions(&c.call(["LOCK.FORGET", id]).expect_error("ERR"), why);
    }
    for id in ["", "node", "-1", &"f".repeat(17)] {
        c.call(["LOCK.FORGET", id]).expect_error("ERR");
    }
    let on_replica = trio[2].connect().call(["LOCK.FORGET", &other]);
    on_replica.expect_error("READONLY");
    trio[1].kill();
    trio[2].kill();
    wait_for_info(&trio[0], "members_present", "1");
    c.call(["LOCK.FORGET", &other]).expect_error("NOQUORUM");
    assert_eq!(info(&trio[0], "members"), "3");
}

#[test]
fn force_does_nothing_to_a_working_group() {
    let trio = Group::of(3);
    let state = || ["group_id", "epoch", "members"].map(|field| info(&trio[0], field));
    let before = state();
    let mut c = trio[0].connect();
    assert_eq!(c.call("LOCK.RECOVER FORCE"), 0);
    c.call("LOCK.RECOVER NOW").expect_error("ERR");
    let on_replica = trio[1].connect().call("LOCK.RECOVER FORCE");
    on_replica.expect_error("READONLY");
    assert_eq!(state(), before);
}

#[test]
fn force_lets_the_last_node_go_on_from_its_journal_and_the_others_rejoin_as_new_nodes() {
    let mut trio = Group::of(3);
    let (old_group, old_id) = (info(&trio[0], "group_id"), id_of(&trio[0]));
    trio[2].kill();
    let token = hold(&trio[0], "k");
    let released = hold(&trio[0], "released");
    trio.fail_over();
    // Its keyspace is now empty.
    trio[1].restart();
    force(&trio[1], "too-few-replicas");
    assert_kept(&trio[1], "k", token);
    assert_ne!(info(&trio[1], "group_id"), old_group);
    wait_for_log(&trio[1], "LOCK.RECOVER FORCE: founding");
    assert_eq!(trio[1].connect().call("LOCK.RELEASE released A"), 0);

    trio[0].restart();
    trio[2].restart();
    trio.wait_until_formed(1, &[0, 2]);
    assert_ne!(id_of(&trio[0]), old_id);
    assert!(assert_free(&trio[1], "released") > released);
}

#[test]
fn force_takes_the_best_journal_among_a_minority() {
    let mut group = Group::of(5);
    group[1].kill();
    group[4].kill();
    let token = hold(&group[0], "k");
    group[3].kill();
    group.fail_over();
    group[1].restart();
    wait_for_info(&group[1], "members_present", "2");
    force(&group[1], "too-few-replicas");
    assert_kept(&group[1], "k", token);
    group.wait_until_formed(1, &[2]);
}

#[test]
fn a_bad_report_is_an_error_and_disturbs_nothing() {
    let pair = Group::of(2);
    let token = hold(&pair[0], "k");
    let epoch = info(&pair[0], "epoch");
    for node in [0, 1] {
        let mut c = pair[node].connect();
        for report in [&b""[..], b"\x01", b"report", &[0; 64], &[0xff; 100_000]] {
            let text = c.call(args!["LOCK.FOLLOW", report]).expect_error("ERR");
            assert_mentions(&text, "bad message");
        }
        c.call("LOCK.FOLLOW").expect_error("ERR");
        c.call("LOCK.FOLLOW a b").expect_error("ERR");
        c.transaction(["LOCK.FOLLOW a"]).items()[0].expect_error("ERR");
        let script = "return redis.call('LOCK.FOLLOW', 'a')";
        c.call(["EVAL", script, "0"]).expect_error("ERR");
    }
    wait_for_members(&pair[0], 2);
    assert_eq!(info(&pair[0], "epoch"), epoch);
    assert_kept(&pair[0], "k", token);
}

#[test]
fn no_client_can_make_a_server_sleep_on_a_vouch() {
    let pair = Group::of(2);
    let guarded = Server::builder().config("requirepass secret").start();
    for server in [&pair[0], &pair[1], &guarded] {
        let reply = server.connect().call("LOCK.VOUCH 9999");
        assert_mentions(&reply.expect_error("ERR"), "internal");
    }
}
