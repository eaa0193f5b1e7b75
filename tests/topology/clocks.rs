//! A lone server's wall clock steps. Leases, waits and the grace period keep their true length.

use std::time::{Duration, Instant};

use holdfast_testkit::{FakeClock, Server, wait_until};

use crate::support::{LONG, node, queue_up, wait_for_log, wait_to_acquire};

const HOUR: i64 = 3600;
const DAY_MS: i64 = 24 * HOUR * 1000;

/// A server on a fake clock, in which A holds `k` for a day.
fn held_on(clock: &FakeClock) -> Server {
    let server = clock.drive(node()).start();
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
fn a_step_forward_past_a_deadline_hands_nothing_over_and_is_logged_unprompted() {
    let clock = FakeClock::new(0);
    let server = held_on(&clock);
    let mut b = queue_up(&server, "k", wait_to_acquire("k", "B"));
    clock.set(&server, 25 * HOUR);
    wait_for_log(&server, "stepped forward");
    let mut a = server.connect();
    assert!(a.call("LOCK.RENEW k A 1").int() > DAY_MS - LONG);
    assert_eq!(a.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
}

#[test]
fn a_step_forward_does_not_end_the_grace_period() {
    let clock = FakeClock::new(0);
    let server = clock
        .drive(node().module_args(format!("grace-ms {LONG}")))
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
    let server = clock.drive(node().module_args("grace-ms 1500")).start();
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
