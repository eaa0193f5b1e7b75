//! A server whose wall clock is stepped.

use holdfast_testkit::FakeClock;

use crate::support::*;

const DAY_SECONDS: i64 = 86_400;

fn start_on(clock: &FakeClock, config: &str) -> (Server, Connection) {
    let server = clock.drive(Server::builder().config(config)).start();
    let connection = server.connect();
    (server, connection)
}

#[test]
fn tokens_rise_when_the_clock_goes_back_and_across_a_crash() {
    let clock = FakeClock::new(0);
    let (mut server, mut c) = start_on(&clock, DURABLE);
    let first = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    clock.set(&server, -DAY_SECONDS);
    assert_eq!(c.call("LOCK.ACQUIRE j A 90000").grant().token, first + 1);
    server.restart();
    assert_eq!(
        server
            .connect()
            .call("LOCK.ACQUIRE k A 90000")
            .grant()
            .token,
        first + 2
    );
}

#[test]
fn a_step_forward_ends_leases_but_not_waits() {
    let clock = FakeClock::new(0);
    let (server, mut c) = start_on(&clock, "");
    c.call("LOCK.ACQUIRE short A 900000").grant();
    c.call(format!("LOCK.ACQUIRE long A {MAX_MS}")).grant();
    let mut b = block(&server, "LOCK.ACQUIRE short B 90000 WAIT 50000");
    let _c = block(&server, "LOCK.ACQUIRE long C 90000 WAIT 50000");
    clock.set(&server, DAY_SECONDS);
    assert!(b.receive().grant().waited_ms < 30000);
    assert_lock(&mut c, "long", &["A"], &["C"]);
}

#[test]
fn a_step_back_does_not_stretch_a_wait() {
    let clock = FakeClock::new(0);
    let (server, mut c) = start_on(&clock, "");
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = server.connect();
    b.send("LOCK.ACQUIRE k B 90000 WAIT 400");
    wait_until("B has arrived", || {
        b.has_input() || c.lock_info("k").waiter_count == 1
    });
    clock.set(&server, -DAY_SECONDS);
    assert_busy(b.receive());
}

#[test]
fn a_step_forward_does_not_end_the_grace() {
    let clock = FakeClock::new(0);
    let (server, mut c) = start_on(&clock, "lock.grace-ms 900000");
    clock.set(&server, DAY_SECONDS);
    assert_busy(c.call("LOCK.ACQUIRE k A 90000"));
    assert_fresh(c.info_int("lock_grace_left_ms"), 900_000);
}
