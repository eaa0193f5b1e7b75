//! Grants that are bound to a connection.

use crate::support::*;

#[test]
fn a_close_frees_the_lock_before_any_later_command_sees_it() {
    let (server, mut c) = start();
    for (later, expected) in [
        ("LOCK.RENEW k A 90000", Some("NOTHELD")),
        ("LOCK.RELEASE k A", Some("NOTHELD")),
        ("LOCK.ACQUIRE k B 90000 ORFAIL", None),
    ] {
        let mut a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
        let replies = c.transaction([&kill(&mut a), later]);
        assert_eq!(replies.items()[1].error_code(), expected, "{later}");
    }
}

#[test]
fn commands_that_only_read_see_the_close_too() {
    let (server, mut c) = start();
    let mut a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    let check = format!("LOCK.CHECK k {}", floor(&mut c));
    let replies = c.transaction([&kill(&mut a), &check, "LOCK.INFO k", "LOCK.SCAN 0"]);
    assert_eq!(replies.items()[1], 0);
    assert_eq!(replies.items()[2].lock_info().mode, "free");
    assert!(replies.items()[3].items()[1].items().is_empty());
}

#[test]
fn a_close_hands_the_lock_over_when_nothing_else_happens() {
    let (server, _) = start();
    let a = hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 0");
    let mut b = block(&server, "LOCK.ACQUIRE k B 900000 WAIT 50000 EPHEMERAL 0");
    let mut c = block(&server, "LOCK.ACQUIRE k C 900000 WAIT 50000");
    drop(a);
    b.receive().grant();
    drop(b);
    c.receive().grant();
}

#[test]
fn the_linger_runs_from_the_close() {
    let (server, mut c) = start();
    let a = hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 150");
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    let_pass(&mut c, 150);
    let closed = now_ms(&mut c);
    drop(a);
    granted_not_before(&mut b, closed + 150);
}

#[test]
fn the_owner_can_renew_during_the_linger_and_is_then_unbound() {
    let (server, mut c) = start();
    let a = hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 90000");
    assert!(c.lock_info("k").holders[0].ephemeral);
    close(&server, a);
    let holder = &c.lock_info("k").holders[0];
    assert_fresh(holder.ttl_ms, 90000);
    assert!(!holder.ephemeral);
    assert_eq!(c.call("LOCK.RENEW k A 500000"), 500_000);
    let_pass(&mut c, 20);
    assert_fresh(c.lock_info("k").holders[0].ttl_ms, 500_000);
}

#[test]
fn a_linger_never_lengthens_a_lease() {
    let (server, mut c) = start();
    let a = hold(
        &server,
        format!("LOCK.ACQUIRE k A 90000 EPHEMERAL {MAX_MS}"),
    );
    let promised = deadline(&mut c, "k");
    close(&server, a);
    assert_eq!(deadline(&mut c, "k"), promised);
}

#[test]
fn an_open_connection_does_not_keep_a_lease_alive() {
    let (_server, mut c) = start();
    lapsed_grant(&mut c, "k", "A", "EPHEMERAL 90000");
    assert_free(&mut c, "k");
    wait_until("the binding is gone", || {
        c.info_int("lock_tracked_keys") == 0
    });
}

#[test]
fn a_new_binding_replaces_the_old_one() {
    let (server, mut c) = start();
    let old = hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 0");
    let new = hold(&server, "LOCK.ACQUIRE k A 900000 HOLDS 1 EPHEMERAL 90000");
    close(&server, old);
    assert_fresh(c.lock_info("k").holders[0].ttl_ms, 900_000);
    close(&server, new);
    assert_fresh(c.lock_info("k").holders[0].ttl_ms, 90000);
}

#[test]
fn other_calls_leave_a_binding_alone() {
    let (server, mut c) = start();
    let a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    close(&server, hold(&server, "LOCK.ACQUIRE k A 90000"));
    assert_eq!(c.call("LOCK.RENEW k A 500000"), 500_000);
    assert_eq!(c.call("LOCK.RELEASE k A"), 1);
    c.ok("LOCK.DOWNGRADE k A");
    close(&server, a);
    assert_free(&mut c, "k");
}

#[test]
fn a_binding_ends_with_its_grant() {
    let (server, mut c) = start();
    for ending in ["LOCK.RELEASE k A", "LOCK.BREAK k ALL", "DEL k", "FLUSHALL"] {
        let a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
        assert_eq!(c.call(ending).error_code(), None);
        c.call("LOCK.ACQUIRE k A 90000").grant();
        assert!(!c.lock_info("k").holders[0].ephemeral, "{ending}");
        close(&server, a);
        assert_eq!(c.call("LOCK.RELEASE k A"), 0, "{ending}");
    }
}

#[test]
fn a_close_ends_all_of_that_connections_bound_grants_and_no_others() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE shared R1 90000 SHARED EPHEMERAL 0")
        .grant();
    let mut a = hold(&server, "LOCK.MACQUIRE 2 x y A 900000 EPHEMERAL 0");
    a.call("LOCK.ACQUIRE shared R2 900000 SHARED EPHEMERAL 0")
        .grant();
    a.call("LOCK.ACQUIRE unbound A 90000").grant();
    a.transaction(["SELECT 5", "LOCK.ACQUIRE x A 900000 EPHEMERAL 0"])
        .items()[1]
        .grant();
    close(&server, a);
    wait_until("the keys go untouched", || c.call("DBSIZE") == 2);
    assert_lock(&mut c, "shared", &["R1"], &[]);
    assert_lock(&mut c, "unbound", &["A"], &[]);
    c.ok("SELECT 5");
    assert_free(&mut c, "x");
}

#[test]
fn a_holder_that_closes_while_it_waits_for_another_key_loses_both() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE y B 90000").grant();
    let a = hold(&server, "LOCK.ACQUIRE x A 90000 EPHEMERAL 0");
    close(
        &server,
        block_on(&server, a, "LOCK.ACQUIRE y A 90000 WAIT 50000"),
    );
    assert_free(&mut c, "x");
    assert_lock(&mut c, "y", &["B"], &[]);
}

#[test]
fn a_script_cannot_bind_a_grant() {
    let (_server, mut c) = start();
    for command in ["'LOCK.ACQUIRE'", "'LOCK.MACQUIRE', 1"] {
        let script = format!("return redis.pcall({command}, KEYS[1], 'A', 90000, 'EPHEMERAL', 0)");
        assert_mentions(
            &c.call(["EVAL", &script, "1", "k"]).expect_error("ERR"),
            "EPHEMERAL",
        );
        assert_free(&mut c, "k");
    }
}

#[test]
fn the_cut_is_replicated_but_the_binding_is_not() {
    let (primary, _) = start();
    let replica = primary.start_replica();
    let cut = hold(&primary, "LOCK.ACQUIRE cut A 900000 EPHEMERAL 90000");
    let _bound = hold(&primary, "LOCK.ACQUIRE bound A 900000 EPHEMERAL 0");
    drop(cut);
    let mut r = replica.connect();
    wait_until("the replica has the cut", || {
        r.lock_info("cut")
            .holders
            .first()
            .is_some_and(|holder| holder.ttl_ms <= 90000)
    });
    r.ok("REPLICAOF NO ONE");
    drop(primary);
    let holder = &r.lock_info("bound").holders[0];
    assert!(!holder.ephemeral);
    assert_fresh(holder.ttl_ms, 900_000);
}

#[test]
fn after_a_restart_the_lease_runs_out() {
    let (mut server, mut a) = start_with(DURABLE);
    a.call("LOCK.ACQUIRE k A 90000 EPHEMERAL 0").grant();
    let promised = deadline(&mut a, "k");
    server.restart();
    // This connection may well have the id that the holder's had.
    let mut successor = server.connect();
    assert!(!successor.lock_info("k").holders[0].ephemeral);
    close(&server, successor);
    assert_eq!(deadline(&mut server.connect(), "k"), promised);
}

#[test]
fn a_reentry_with_token_and_ephemeral_saves_a_grant_whether_or_not_the_close_was_seen() {
    for close_first in [true, false] {
        let (server, mut c) = start();
        let mut old = Some(hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 90000"));
        let token = c.lock_info("k").holders[0].token;
        old.take_if(|_| close_first)
            .into_iter()
            .for_each(|old| close(&server, old));
        let _new = hold(
            &server,
            format!("LOCK.ACQUIRE k A 900000 HOLDS 1 TOKEN {token} EPHEMERAL 90000"),
        );
        old.into_iter().for_each(|old| close(&server, old));
        let holder = &c.lock_info("k").holders[0];
        assert_eq!(
            (holder.token, holder.holds, holder.ephemeral),
            (token, 1, true)
        );
        assert_fresh(holder.ttl_ms, 900000);
    }
}

#[test]
fn a_lock_that_leaves_its_key_and_returns_is_no_longer_bound_to_its_first_connection() {
    for (away, db, key, back) in [
        ("RENAME k j", 0, "j", "RENAME j k"),
        ("MOVE k 1", 1, "k", "MOVE k 0"),
        ("SWAPDB 0 1", 1, "k", "SWAPDB 0 1"),
    ] {
        let (server, mut c) = start();
        let first = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
        let rebind = format!("LOCK.ACQUIRE {key} A 90000 HOLDS 2 EPHEMERAL 0");
        c.transaction([away, &format!("SELECT {db}"), &rebind, back, "SELECT 0"]);
        close(&server, first);
        assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
    }
}

#[test]
fn swapping_or_flushing_other_databases_keeps_a_binding() {
    let (server, mut c) = start();
    let holder = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    c.pipeline([
        "SWAPDB 1 2",
        "SWAPDB 0 0",
        "SELECT 1",
        "FLUSHDB",
        "SELECT 0",
    ]);
    close(&server, holder);
    c.call("LOCK.ACQUIRE k B 90000").grant();
}

#[test]
fn a_lock_that_is_flushed_and_brought_back_is_no_longer_bound() {
    let (server, mut c) = start();
    let first = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    let restore = args!["RESTORE", "j", 90000, c.call("DUMP k").bytes()];
    c.transaction([args!["FLUSHDB"], restore, args!["RENAME", "j", "k"]]);
    close(&server, first);
    assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
}
