//! What a primary does while it cannot confirm.

use holdfast_testkit::wait_until;

use super::rig::*;
use crate::support::*;

#[test]
fn a_grant_that_no_replica_confirms_is_undone_and_shuts_the_gate_until_one_has_it() {
    let mut trio = Group::of(3);
    let mut c = trio[0].connect();
    // The members turn silent only after a second, so the write's time runs out first.
    trio.stall_links();
    let replies = c.pipeline([
        &format!("CONFIG SET lock.quorum-timeout-ms {SHORT_TIMEOUT}"),
        &acquire("k", "A"),
    ]);
    replies[1].expect_error("UNCONFIRMED");
    set_timeout(&trio[0], TIMEOUT);
    assert_eq!(c.lock_info("k").holders, []);
    c.call(acquire("other", "A")).expect_error("NOQUORUM");
    assert_eq!(info(&trio[0], "cannot_grant_reason"), "unconfirmed-write");
    assert_eq!(c.info_int("lock_can_grant"), 0);
    assert_eq!(c.info_int("lock_unconfirmed_errors"), 1);
    assert_eq!(c.info_int("lock_noquorum_errors"), 1);

    let mut waiter = queue_up(&trio[0], "other", wait_to_acquire("other", "B"));
    trio.link(2).heal();
    waiter.receive().grant();
    assert_eq!(c.info_int("lock_can_grant"), 1);
    assert_free(trio.fail_over(), "k");
}

/// A pair in which A holds `k`, and whose replica has then died.
fn shut() -> (Group, i64) {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    pair[1].kill();
    set_timeout(&pair[0], SHORT_TIMEOUT);
    wait_for_reason(&pair[0], "too-few-replicas");
    (pair, token)
}

#[test]
fn a_shut_gate_stops_acquires_and_renewals_and_tells_nobody_that_a_lock_is_lost() {
    let (pair, token) = shut();
    let mut c = pair[0].connect();
    for request in [
        &acquire("k", "A"),
        &acquire("free", "A"),
        &format!("{} WAIT 20", acquire("free", "B")),
        &format!("LOCK.CHECK k {token}"),
        "LOCK.RENEW k A 9000",
        "LOCK.RENEW free A 9000",
        "LOCK.RELEASE free A",
        "LOCK.DOWNGRADE free A",
    ] {
        assert_eq!(c.call(request).error_code(), Some("NOQUORUM"), "{request}");
    }
    assert_eq!(c.lock_info("k").holders[0].holds, 1);
    assert_eq!(c.call("LOCK.OBSERVE k").items()[0], token);
}

#[test]
fn a_release_behind_a_shut_gate_is_applied_and_can_be_resent_until_it_is_confirmed() {
    let (mut pair, _) = shut();
    let mut c = pair[0].connect();
    c.call("LOCK.DOWNGRADE k A").expect_error("UNCONFIRMED");
    assert_eq!(c.lock_info("k").mode, "shared");
    c.call("LOCK.RELEASE k A").expect_error("UNCONFIRMED");
    assert_eq!(c.call("EXISTS k"), 0);
    c.call("LOCK.RELEASE k A").expect_error("NOQUORUM");
    set_timeout(&pair[0], TIMEOUT);
    pair[1].restart();
    wait_until("the release is confirmed", || {
        c.call("LOCK.RELEASE k A").error_code() == Some("NOTHELD")
    });
    assert_free(pair.fail_over(), "k");
}

#[test]
fn waiters_stay_queued_behind_a_shut_gate_and_are_served_in_order() {
    let (mut pair, token) = shut();
    let [mut b, mut c] = ["B", "C"].map(|it| queue_up(&pair[0], "k", wait_to_acquire("k", it)));
    let mut admin = pair[0].connect();
    admin.call("LOCK.BREAK k ALL").expect_error("UNCONFIRMED");
    assert_eq!(admin.lock_info("k").queue(), ["B", "C"]);
    set_timeout(&pair[0], TIMEOUT);
    pair[1].restart();
    assert!(b.receive().grant().token > token);
    assert_eq!(b.call("LOCK.RELEASE k B"), 0);
    c.receive().grant();
}

#[test]
fn a_lock_cannot_be_restored_behind_a_shut_gate() {
    let (pair, _) = shut();
    let mut c = pair[0].connect();
    let payload = c.call("DUMP k");
    let reply = c.call([b"RESTORE", &b"copy"[..], b"0", payload.bytes()]);
    assert!(reply.error_code().is_some(), "{reply:?}");
    assert_eq!(c.call("EXISTS copy"), 0);
}
