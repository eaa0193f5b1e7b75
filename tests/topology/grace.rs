//! `lock.grace-ms`: no new grant for a while after a start or a promotion.

use std::time::{Duration, Instant};

use holdfast_testkit::{Server, wait_until};

use crate::support::{LONG, Pair, queue_up};

#[test]
fn after_a_promotion_every_lock_is_busy() {
    let mut pair = Pair::with_grace(LONG);
    let mut old = pair.primary.connect();
    old.call(format!("LOCK.ACQUIRE read R1 {LONG} SHARED"))
        .grant();
    pair.cut_replication();
    let mut c = pair.fail_over();
    for request in [
        "LOCK.ACQUIRE k B 9000",
        "LOCK.ACQUIRE k B 9000 WAIT 20",
        "LOCK.ACQUIRE k B 9000 SHARED LIMIT 5",
        "LOCK.ACQUIRE read R2 9000 SHARED",
        "LOCK.MACQUIRE 2 x y B 9000",
    ] {
        assert!(c.call(request).is_nil(), "{request}");
    }
    assert_eq!(c.call("DBSIZE"), 1);
    assert!((1..=LONG).contains(&c.info_int("lock_grace_left_ms")));
}

#[test]
fn orfail_and_the_log_name_the_grace_period() {
    let mut pair = Pair::with_grace(LONG);
    let before_promotion = pair.replica.log().len();
    let mut c = pair.fail_over();
    for request in [
        "LOCK.ACQUIRE k B 9000 ORFAIL",
        "LOCK.ACQUIRE k B 9000 WAIT 20 ORFAIL",
    ] {
        let text = c.call(request).expect_error("LOCKED");
        assert!(text.contains("grace"), "{text}");
    }
    wait_until("the log names the grace period", || {
        pair.replica.log()[before_promotion..].contains("grace")
    });
}

#[test]
fn the_grace_period_starts_anew_at_a_promotion() {
    let mut pair = Pair::with_grace(1000);
    let mut replica = pair.replica.connect();
    wait_until("the grace period of the start is over", || {
        replica.info_int("lock_grace_left_ms") == 0
    });
    let before = Instant::now();
    pair.fail_over()
        .call(format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}"))
        .grant();
    assert!(before.elapsed() >= Duration::from_millis(1000));
}

#[test]
fn waiters_queue_through_the_grace_period_and_are_served_in_order_at_its_end() {
    let mut pair = Pair::with_grace(1500);
    let before = Instant::now();
    let mut c = pair.fail_over();
    let mut waiters = ["B", "C"].map(|owner| {
        let mut waiter = pair.replica.connect();
        waiter.send(format!("LOCK.ACQUIRE k {owner} {LONG} WAIT {LONG}"));
        wait_until("the request has arrived", || {
            let lock = c.lock_info("k");
            lock.queue().contains(&owner) || lock.owners() == [owner]
        });
        waiter
    });
    let first = waiters[0].receive().grant();
    assert!(before.elapsed() >= Duration::from_millis(1500));
    assert_eq!(first.ttl_ms, LONG);
    assert_eq!(c.lock_info("k").queue(), ["C"]);
    assert_eq!(c.call("LOCK.RELEASE k B"), 0);
    assert!(waiters[1].receive().grant().token > first.token);
}

#[test]
fn a_stored_holder_re_enters_only_by_showing_that_it_knows_of_its_grant() {
    let mut pair = Pair::with_grace(LONG);
    let token = pair
        .primary
        .connect()
        .call(format!("LOCK.ACQUIRE k A {LONG}"))
        .grant()
        .token;
    pair.cut_replication();
    let mut c = pair.fail_over();
    for request in [
        "LOCK.ACQUIRE k A 9000",
        "LOCK.ACQUIRE k A 9000 HOLDS 1",
        "LOCK.MACQUIRE 1 k A 9000",
    ] {
        c.call(request).expect_error("TRYAGAIN");
    }
    assert_eq!(c.lock_info("k").holders[0].holds, 1);

    let by_count = c.call("LOCK.ACQUIRE k A 9000 HOLDS 2").grant();
    assert_eq!((by_count.token, by_count.holds), (token, 2));
    let by_token = c
        .call(format!("LOCK.ACQUIRE k A 9000 TOKEN {token}"))
        .grant();
    assert_eq!((by_token.token, by_token.holds), (token, 3));
}

#[test]
fn a_holder_renews_and_releases_in_the_grace_period_but_hands_nothing_over() {
    let mut pair = Pair::with_grace(LONG);
    pair.primary
        .connect()
        .call(format!("LOCK.ACQUIRE k A {LONG}"))
        .grant();
    pair.cut_replication();
    let mut c = pair.fail_over();
    let _b = queue_up(
        &pair.replica,
        "k",
        format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}"),
    );
    assert!(c.call(format!("LOCK.RENEW k A {}", 2 * LONG)).int() > LONG);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let lock = c.lock_info("k");
    assert_eq!((lock.holder_count, lock.queue()), (0, vec!["B"]));
}

#[test]
fn a_server_that_restarts_empty_waits_out_the_leases_that_it_forgot() {
    let mut server = Server::builder().module_args("grace-ms 1000").start();
    let forgotten = server
        .connect()
        .call(format!("LOCK.ACQUIRE k A 1000 WAIT {LONG}"))
        .grant();
    server.restart();
    let next = server
        .connect()
        .call(format!("LOCK.ACQUIRE k B 1000 WAIT {LONG}"))
        .grant();
    // Both tokens are the one machine's time in microseconds.
    assert!(next.token - forgotten.token >= 1_000_000);
}
