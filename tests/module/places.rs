//! Places in a queue: joining one, keeping it across a retry, and cancelling it.

use crate::support::*;

/// A holds k; B and then C wait for it.
fn queue_of_two() -> (Server, Connection, Connection, Connection) {
    let (server, mut admin) = start();
    admin.call("LOCK.ACQUIRE k A 90000").grant();
    let b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000 HOLDS 1");
    let c = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000 HOLDS 1");
    (server, admin, b, c)
}

#[test]
fn a_retry_after_a_reconnect_keeps_its_place() {
    let (server, mut admin, b, mut c) = queue_of_two();
    close(&server, b);
    assert_lock(&mut admin, "k", &["A"], &["C"]);
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000 HOLDS 1");
    assert_lock(&mut admin, "k", &["A"], &["B", "C"]);
    assert_eq!(admin.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
    assert_eq!(b.call("LOCK.RELEASE k B"), 0);
    c.receive().grant();
}

#[test]
fn a_retry_after_a_timeout_keeps_its_place_and_counts_its_own_wait() {
    let (server, mut admin) = start();
    admin.call("LOCK.ACQUIRE k A 90000").grant();
    assert_busy(admin.call("LOCK.ACQUIRE k B 90000 WAIT 150"));
    let _c = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    let resent = now_ms(&mut admin);
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(admin.call("LOCK.RELEASE k A"), 0);
    assert!(b.receive().grant().waited_ms <= now_ms(&mut admin) - resent + 1);
}

#[test]
fn a_place_ends_after_two_seconds_and_tries_do_not_prolong_it() {
    let (server, mut admin, b, _c) = queue_of_two();
    close(&server, b);
    for _ in 0..4 {
        assert_busy(admin.call("LOCK.ACQUIRE k B 90000"));
        let_pass(&mut admin, 510);
    }
    let _b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_lock(&mut admin, "k", &["A"], &["C", "B"]);
}

#[test]
fn an_absent_place_is_never_granted_and_others_pass_it() {
    let (server, mut admin, b, mut c) = queue_of_two();
    close(&server, b);
    assert_eq!(admin.call("LOCK.RELEASE k A"), 0);
    c.receive().grant();
    assert_eq!(c.call("LOCK.RELEASE k C"), 0);
    assert_free(&mut admin, "k");
    admin.call("LOCK.ACQUIRE k D 90000").grant();
}

#[test]
fn a_try_may_use_a_kept_place_and_the_grant_ends_it() {
    let (server, mut c) = start();
    c.call("LOCK.MACQUIRE 2 x y A 90000").grants();
    assert_busy(c.call("LOCK.ACQUIRE x B 90000 WAIT 1"));
    let _m = block(&server, "LOCK.MACQUIRE 2 x y M 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE x A"), 0);
    assert_busy(c.call("LOCK.ACQUIRE x newcomer 90000"));
    c.call("LOCK.ACQUIRE x B 90000").grant();
    assert_eq!(c.call("LOCK.RELEASE x B"), 0);
    assert_busy(c.call("LOCK.ACQUIRE x B 90000"));
}

#[test]
fn a_release_or_a_different_request_ends_a_kept_place() {
    for (ending, reply) in [
        ("LOCK.RELEASE k B", Reply::Int(0)),
        ("LOCK.ACQUIRE k B 90000 SHARED", Reply::Nil),
        ("LOCK.MACQUIRE 2 j k B 90000", Reply::Nil),
    ] {
        let (server, mut admin, b, _c) = queue_of_two();
        close(&server, b);
        assert_eq!(admin.call(ending), reply);
        let _b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
        assert_lock(&mut admin, "k", &["A"], &["C", "B"]);
    }
}

#[test]
fn a_call_that_fails_leaves_a_kept_place_alone() {
    let (server, mut admin, b, _c) = queue_of_two();
    close(&server, b);
    admin.ok("SET text v");
    admin
        .call("LOCK.MACQUIRE 2 k text B 90000")
        .expect_error("WRONGTYPE");
    admin
        .call("LOCK.ACQUIRE k B 90000 SHARED HOLDS 2")
        .expect_error("NOTHELD");
    admin
        .call("LOCK.RELEASE k B TOKEN 1")
        .expect_error("NOTHELD");
    let _b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_lock(&mut admin, "k", &["A"], &["B", "C"]);
}

#[test]
fn joined_requests_share_one_grant_and_apply_in_order() {
    let (server, mut admin, mut first, _c) = queue_of_two();
    let mut second = block(&server, "LOCK.ACQUIRE k B 500000 WAIT 50000");
    let mut third = block(&server, "LOCK.ACQUIRE k B 10 WAIT 50000 HOLDS 1");
    assert_lock(&mut admin, "k", &["A"], &["B", "C"]);
    assert_eq!(admin.call("LOCK.RELEASE k A"), 0);
    let grants = [&mut first, &mut second, &mut third].map(|b| b.receive().grant());
    assert_eq!(grants.map(|grant| grant.token), [grants[0].token; 3]);
    assert_eq!(grants.map(|grant| grant.holds), [1, 2, 2]);
    assert_fresh(grants[0].ttl_ms, 90000);
    assert_fresh(grants[1].ttl_ms, 500_000);
    assert_fresh(grants[2].ttl_ms, 500_000);
}

#[test]
fn a_joined_request_times_out_or_tries_without_disturbing_its_twin() {
    let (_server, mut admin, mut b, _c) = queue_of_two();
    assert_busy(admin.call("LOCK.ACQUIRE k B 90000 WAIT 10"));
    assert_busy(admin.call("LOCK.ACQUIRE k B 90000"));
    assert_eq!(admin.call("LOCK.RELEASE k A"), 0);
    assert_eq!(b.receive().grant().holds, 1);
    assert_eq!(admin.lock_info("k").holders[0].holds, 1);
}

#[test]
fn an_owner_waits_for_a_key_in_one_way_at_a_time() {
    let (_server, mut admin, _b, _c) = queue_of_two();
    for different in [
        "LOCK.ACQUIRE k B 90000 SHARED",
        "LOCK.ACQUIRE k B 90000 SHARED LIMIT 2 WAIT 50000",
        "LOCK.MACQUIRE 2 j k B 90000 WAIT 50000",
    ] {
        admin.call(different).expect_error("WRONGMODE");
    }
    admin.call("LOCK.ACQUIRE j B 90000").grant();
    assert_lock(&mut admin, "k", &["A"], &["B", "C"]);
}

#[test]
fn a_release_from_any_connection_cancels_every_request_of_the_place() {
    let (server, mut admin, mut b, _c) = queue_of_two();
    let mut twin = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(admin.call("LOCK.RELEASE k B HOLDS 0"), 0);
    assert_busy(b.receive());
    assert_busy(twin.receive());
    admin.call("LOCK.RELEASE k B").expect_error("NOTHELD");
    let _b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_lock(&mut admin, "k", &["A"], &["C", "B"]);
}

#[test]
fn only_a_release_without_a_token_cancels() {
    let (_server, mut admin, _b, _c) = queue_of_two();
    for call in [
        "LOCK.RELEASE k B TOKEN 1",
        "LOCK.RENEW k B 90000",
        "LOCK.DOWNGRADE k B",
    ] {
        admin.call(call).expect_error("NOTHELD");
    }
    assert_lock(&mut admin, "k", &["A"], &["B", "C"]);
}

#[test]
fn a_cancel_leaks_nothing_whichever_side_of_the_hand_off_it_falls() {
    let orders = [
        ["LOCK.RELEASE k A", "LOCK.RELEASE k B"],
        ["LOCK.RELEASE k B", "LOCK.RELEASE k A"],
    ];
    for order in orders {
        let (_server, mut admin, _b, mut c) = queue_of_two();
        assert_eq!(admin.pipeline(order), [0, 0]);
        c.receive().grant();
        assert_lock(&mut admin, "k", &["C"], &[]);
    }
}

#[test]
fn a_kept_place_for_one_key_does_not_put_a_wait_for_two_ahead() {
    let (server, mut admin) = start();
    admin.call("LOCK.ACQUIRE x A 90000").grant();
    assert_busy(admin.call("LOCK.ACQUIRE x B 90000 WAIT 1"));
    let mut c = block(&server, "LOCK.MACQUIRE 2 x y C 90000 WAIT 50000");
    let mut b = block(&server, "LOCK.MACQUIRE 2 x y B 90000 WAIT 50000");
    assert_eq!(admin.call("LOCK.RELEASE x A"), 0);
    c.receive().grants();
    assert_eq!(c.pipeline(["LOCK.RELEASE x C", "LOCK.RELEASE y C"]), [0, 0]);
    b.receive().grants();
}
