//! Three nodes through restarts and failovers, the unlucky ones included.

use holdfast_testkit::{Server, wait_until};

use super::rig::*;
use crate::support::*;

#[test]
fn each_node_restarts_in_turn_whether_killed_or_stopped() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "k");
    let ids = [0, 1, 2].map(|node| id_of(&trio[node]));
    for stop in [Server::kill, Server::shut_down] {
        for node in [2, 1, 0] {
            // A primary that stops would wait for replicas that have yet to reconnect.
            trio[node].connect().ok("CONFIG SET shutdown-timeout 0");
            stop(&mut trio[node]);
            if node > 0 {
                assert_kept(&trio[0], "k", token);
            }
            trio[node].restart();
            trio.wait_until_formed(0, &[1, 2]);
        }
        assert_kept(&trio[0], "k", token);
    }
    assert_eq!([0, 1, 2].map(|node| id_of(&trio[node])), ids);
}

#[test]
fn all_are_killed_and_any_two_are_enough_to_go_on() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "k");
    (0..3).for_each(|node| trio[node].kill());
    trio.hand_over(2);
    trio[2].restart();
    assert_refuses(&trio[2], "too-few-replicas");
    trio[1].restart();
    assert_kept(&trio[2], "k", token);
}

#[test]
fn with_two_dead_it_refuses_and_names_both_until_one_returns() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "k");
    trio[1].kill();
    trio[2].kill();
    wait_for_info(&trio[0], "members_present", "1");
    let text = assert_refuses(&trio[0], "too-few-replicas");
    for node in [1, 2] {
        assert_mentions(&text, &format!(":{}", trio[node].port()));
    }
    trio[2].restart();
    assert_kept(&trio[0], "k", token);
}

#[test]
fn killing_one_replica_fails_no_call() {
    let mut trio = Group::of(3);
    let mut c = trio[0].connect();
    for n in 0..100 {
        c.send(acquire(&format!("k{n}"), "A"));
        if n == 50 {
            trio[1].kill();
        }
        c.receive().grant();
    }
}

#[test]
fn a_lagging_replica_that_is_promoted_gets_every_kind_of_grant_from_the_other() {
    let mut trio = Group::of(3);
    trio.link(1).cut();
    let mut c = trio[0].connect();
    c.ok("SELECT 3");
    let permits = |owner, weight| format!("{} SHARED LIMIT 8 WEIGHT {weight}", acquire("k", owner));
    for request in [permits("A", 3), permits("A", 3), permits("B", 4)] {
        c.call(request).grant();
    }
    assert_eq!(c.call(format!("LOCK.RELEASE k B AFTER {LONG}")), 0);
    let token = hold(&trio[0], "plain");

    assert_kept(trio.fail_over(), "plain", token);
    let mut c = trio[1].connect();
    c.ok("SELECT 3");
    let holders = c.lock_info("k").holders;
    assert_eq!(Vec::from_iter(holders.iter().map(|it| it.holds)), [2, 0]);
    assert!(c.call(permits("C", 2)).is_nil());
    c.call(permits("C", 1)).grant();
}

#[test]
fn a_table_of_many_pieces_reaches_newcomers_and_a_lagging_primary() {
    const LOCKS: i64 = 3000;
    let mut trio = Group::of(1);
    let script = "for n = 1, ARGV[1] do \
        redis.call('LOCK.ACQUIRE', n, string.rep('A', 500), ARGV[2]) end";
    let (count, lease) = (LOCKS.to_string(), LONG.to_string());
    let reply = trio[0]
        .connect()
        .call(["EVAL", script, "0", &count, &lease]);
    assert!(reply.is_nil(), "{reply:?}");
    let replicas = [trio.add(node(), 0), trio.add(node(), 0)];
    trio.wait_until_formed(0, &replicas);
    trio.link(1).cut();
    let token = hold(&trio[0], "k");
    trio[1].restart();
    assert_kept(trio.fail_over(), "k", token);
    assert_eq!(trio[1].connect().call("DBSIZE"), LOCKS + 1);
}

#[test]
fn requests_wait_while_the_new_primary_recovers_and_are_then_served_in_order() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "k");
    trio[0].kill();
    trio.promote(1);
    let [mut check, mut b, mut c, mut release] = [
        format!("LOCK.CHECK k {token}"),
        wait_to_acquire("k", "B"),
        wait_to_acquire("k", "C"),
        "LOCK.RELEASE k A".into(),
    ]
    .map(|request| block(&trio[1], &request));
    trio.follow(2, 1);
    assert!(check.receive().int() > 0);
    assert_eq!(release.receive(), 0);
    assert!(b.receive().grant().token > token);
    assert_eq!(b.call("LOCK.RELEASE k B"), 0);
    c.receive().grant();
}

#[test]
fn a_deposed_primary_neither_denies_its_successors_grant_nor_vouches_for_its_own() {
    for request in [
        "LOCK.CHECK old OLD",
        "LOCK.CHECK new NEW",
        "LOCK.RENEW new A 9000",
        "LOCK.ACQUIRE new A 9000 TOKEN NEW",
        "LOCK.RELEASE new A",
    ] {
        let mut trio = Group::of(3);
        let old = hold(&trio[0], "old").to_string();
        // It does not see its replicas go.
        trio.stall_links();
        trio.promote(1);
        trio.follow(2, 1);
        let new = hold(&trio[1], "new").to_string();
        assert_eq!(trio[1].connect().call("LOCK.RELEASE old A"), 0);
        set_timeout(&trio[0], SHORT_TIMEOUT);
        let request = request
            .replace("OLD", &old)
            .replace(" NEW", &format!(" {new}"));
        let reply = trio[0].connect().call(&request);
        let code = reply.error_code();
        assert!(
            matches!(code, Some("UNCONFIRMED" | "NOQUORUM")),
            "{request}: {reply:?}"
        );
    }
}

#[test]
fn a_primary_that_cannot_recover_answers_no_question_about_a_holder() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "k");
    trio[0].kill();
    trio.promote(1);
    set_timeout(&trio[1], SHORT_TIMEOUT);
    let mut c = trio[1].connect();
    for request in [
        &format!("LOCK.CHECK k {token}"),
        "LOCK.RENEW k A 9000",
        "LOCK.RELEASE k A",
        "LOCK.DOWNGRADE k A",
        "LOCK.BREAK k ALL",
        "LOCK.OBSERVE k",
    ] {
        assert_eq!(c.call(request).error_code(), Some("NOQUORUM"), "{request}");
        c.transaction([request]).items()[0].expect_error("NOQUORUM");
    }
    set_timeout(&trio[1], TIMEOUT);
    trio.follow(2, 1);
    assert_kept(&trio[1], "k", token);
}

#[test]
fn of_two_primaries_only_the_one_that_has_the_third_node_grants() {
    let mut trio = Group::of(3);
    trio.stall_links();
    trio.promote(1);
    trio.follow(2, 1);
    let token = hold(&trio[1], "k");
    assert_refuses(&trio[0], "too-few-replicas");

    let recoveries = info(&trio[0], "recoveries");
    trio.follow(2, 0);
    wait_until("it has heard of the higher promise", || {
        info(&trio[0], "recoveries") != recoveries
    });
    assert_kept(&trio[0], "k", token);
    assert_refuses(&trio[1], "too-few-replicas");
}

#[test]
fn a_deposed_primary_never_confirms_a_grant_of_a_key_that_the_new_one_has_given_away() {
    let mut trio = Group::of(3);
    trio.stall_links();
    let mut stale = block(&trio[0], &acquire("k", "B"));
    trio.promote(1);
    trio.follow(2, 1);
    let token = hold(&trio[1], "k");
    trio.follow(2, 0);
    stale.receive().expect_error("UNCONFIRMED");
    assert_kept(&trio[0], "k", token);
}

#[test]
fn the_failover_command_hands_over_with_a_reply_held_and_keeps_the_lock() {
    let mut trio = Group::of(3);
    trio.sync(1);
    trio.stall_links();
    let _holder = block(&trio[0], &acquire("k", "A"));
    let mut admin = trio[0].connect();
    let token = admin.lock_info("k").holders[0].token;
    admin.ok(format!("FAILOVER TO 127.0.0.1 {}", trio[1].port()));
    trio.heal_links();
    // The reply may have been an error. Its client then resends.
    wait_for_reason(&trio[1], "none");
    trio.follow(2, 1);
    let resent = trio[1].connect().call(acquire("k", "A") + " HOLDS 1");
    assert!(resent.grant().token >= token);
    assert_kept(&trio[1], "k", resent.grant().token);
}

#[test]
fn an_ephemeral_grant_runs_to_its_deadline_after_a_failover() {
    let mut trio = Group::of(3);
    let mut holder = trio[0].connect();
    let grant = holder.call(acquire("k", "A") + " EPHEMERAL 0").grant();
    trio.hand_over(1);
    drop(holder);
    assert_kept(&trio[1], "k", grant.token);
    trio.hand_over(0);
    assert_kept(&trio[0], "k", grant.token);
}

#[test]
fn the_replicas_of_a_primary_that_restarts_without_the_module_keep_their_journals() {
    let mut trio = Group::of(3);
    let token = hold(&trio[0], "k");
    (1..3).for_each(|replica| trio.sync(replica));
    trio[0].lose_disk();
    trio[0].restart_with(|_| Server::builder().without_module().config(QUICK_SYNC));
    for replica in 1..3 {
        trio.sync(replica);
        wait_for_log(&trio[replica], "is not loaded");
    }
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn a_primary_that_cannot_recover_keeps_nothing_of_the_clients_that_gave_up() {
    const KEY_BYTES: usize = 100_000;
    let mut trio = Group::of(3);
    trio.sync(1);
    trio[0].kill();
    trio.promote(1);
    wait_for_reason(&trio[1], "too-few-replicas");
    let mut c = trio[1].connect();
    let limit = c.info_int("used_memory") + 20 * KEY_BYTES as i64;
    for _ in 0..100 {
        block(&trio[1], &wait_to_acquire(&"k".repeat(KEY_BYTES), "B"));
    }
    wait_until("their requests are freed", || {
        c.info_int("used_memory") < limit
    });
}
