//! Wall clocks that step or disagree. Leases follow the wall clock; waits and grace do not.

use std::time::{Duration, Instant};

use holdfast_testkit::{FakeClock, Server, wait_until};

use crate::support::{LONG, Pair, queue_up};

const HOUR: i64 = 3600;
const DAY_MS: i64 = 24 * HOUR * 1000;

/// A server on a fake clock, in which A holds `k` for a day.
fn held_on(clock: &FakeClock) -> Server {
    let server = clock.drive(Server::builder()).start();
    server
        .connect()
        .call(format!("LOCK.ACQUIRE k A {DAY_MS}"))
        .grant();
    server
}

#[test]
fn a_step_back_does_not_stretch_a_wait() {
    let clock = FakeClock::new(0);
    let server = held_on(&clock);
    let mut b = queue_up(&server, "k", "LOCK.ACQUIRE k B 9000 WAIT 3000".into());
    clock.set(&server, -HOUR);
    assert!(b.receive().is_nil());
}

#[test]
fn a_step_forward_neither_ends_a_wait_nor_counts_as_waiting() {
    let clock = FakeClock::new(0);
    let server = held_on(&clock);
    let sent = Instant::now();
    let mut b = queue_up(&server, "k", format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}"));
    clock.set(&server, HOUR);
    // This wait's end shows that the timers have run since the step.
    let mut c = server.connect();
    assert!(c.call("LOCK.ACQUIRE k C 9000 WAIT 200").is_nil());
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let waited = Duration::from_millis(b.receive().grant().waited_ms.unsigned_abs());
    assert!(waited <= sent.elapsed());
}

#[test]
fn a_step_forward_past_a_deadline_hands_the_lock_over() {
    let clock = FakeClock::new(0);
    let server = held_on(&clock);
    let mut b = queue_up(
        &server,
        "k",
        format!("LOCK.ACQUIRE k B {LONG} WAIT {DAY_MS}"),
    );
    clock.set(&server, 25 * HOUR);
    b.receive().grant();
    b.call("LOCK.RENEW k A 9000").expect_error("NOTHELD");
}

#[test]
fn a_step_forward_does_not_end_the_grace_period() {
    let clock = FakeClock::new(0);
    let server = clock
        .drive(Server::builder().module_args(format!("grace-ms {LONG}")))
        .start();
    clock.set(&server, HOUR);
    assert!(
        server
            .connect()
            .call("LOCK.ACQUIRE k B 9000 WAIT 200")
            .is_nil()
    );
}

#[test]
fn a_step_back_does_not_stretch_the_grace_period() {
    let clock = FakeClock::new(0);
    let server = clock
        .drive(Server::builder().module_args("grace-ms 1500"))
        .start();
    let mut b = server.connect();
    b.send(format!("LOCK.ACQUIRE k B 9000 WAIT {LONG}"));
    wait_until("the request has arrived", || {
        let lock = server.connect().lock_info("k");
        lock.waiter_count + lock.holder_count == 1
    });
    clock.set(&server, -HOUR);
    b.receive().grant();
}

#[test]
fn tokens_rise_on_one_server_across_a_step_back() {
    let clock = FakeClock::new(0);
    let server = held_on(&clock);
    let mut c = server.connect();
    let first = c.lock_info("k").holders[0].token;
    clock.set(&server, -HOUR);
    assert_eq!(c.call("LOCK.ACQUIRE other B 9000").grant().token, first + 1);
}

#[test]
fn a_slow_replica_keeps_tokens_rising_if_it_missed_no_write() {
    let clock = FakeClock::new(-HOUR);
    let mut pair = Pair::start(clock.drive(Server::builder()));
    let mut old = pair.primary.connect();
    let last = old.call(format!("LOCK.ACQUIRE k A {LONG}")).grant().token;
    assert_eq!(old.call("LOCK.RELEASE k A"), 0);
    pair.cut_replication();
    assert!(pair.fail_over().call("LOCK.ACQUIRE k B 9000").grant().token > last);
}

#[test]
fn lost_writes_and_a_slow_clock_make_a_token_fall_until_the_floor_is_raised() {
    let clock = FakeClock::new(-HOUR);
    let mut pair = Pair::start(clock.drive(Server::builder()));
    pair.cut_replication();
    let lost = pair
        .primary
        .connect()
        .call("LOCK.ACQUIRE k A 9000")
        .grant()
        .token;
    let mut c = pair.fail_over();
    assert!(c.call(format!("LOCK.ACQUIRE k B {LONG}")).grant().token < lost);
    assert_eq!(c.call("LOCK.RELEASE k B"), 0);
    assert_eq!(c.call(format!("LOCK.TOKENFLOOR {lost}")), lost);
    assert!(c.call("LOCK.ACQUIRE k C 9000").grant().token > lost);
}
