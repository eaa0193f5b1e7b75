//! A server whose wall clock is stepped.

use std::time::Instant;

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
fn a_step_either_way_leaves_leases_their_length_and_waiters_their_place() {
    let clock = FakeClock::new(0);
    let (server, mut c) = start_on(&clock, "");
    let token = c.call("LOCK.ACQUIRE k A 900000").grant().token;
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    for (steps, offset) in [(1, DAY_SECONDS), (2, -DAY_SECONDS), (3, 0)] {
        clock.set(&server, offset);
        assert_fresh(c.call(format!("LOCK.CHECK k {token}")).int(), 900_000);
        assert_lock(&mut c, "k", &["A"], &["B"]);
        assert_eq!(c.info_int("lock_clock_steps"), steps);
    }
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert!(b.receive().grant().token > token);
}

#[test]
fn so_does_a_step_while_the_server_is_down() {
    let (before, after) = (FakeClock::new(0), FakeClock::new(DAY_SECONDS));
    let (mut server, mut c) = start_on(&before, "");
    let token = c.call("LOCK.ACQUIRE k A 900000").grant().token;
    server.restart_with(|builder| after.drive(builder));
    assert_fresh(
        server.connect().call(format!("LOCK.CHECK k {token}")).int(),
        900_000,
    );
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
fn a_step_forward_is_logged_unprompted_and_does_not_count_as_waiting() {
    let clock = FakeClock::new(0);
    let (server, mut c) = start_on(&clock, "");
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let sent = Instant::now();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    clock.set(&server, DAY_SECONDS);
    wait_until("it is logged", || server.log().contains("stepped forward"));
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert!(b.receive().grant().waited_ms <= sent.elapsed().as_millis() as i64);
}

#[test]
fn a_step_back_does_not_stretch_the_grace() {
    let clock = FakeClock::new(0);
    let (server, mut c) = start_on(&clock, "lock.grace-ms 1500");
    let mut b = server.connect();
    b.send("LOCK.ACQUIRE k B 90000 WAIT 900000");
    wait_until("B has arrived", || {
        b.has_input() || c.lock_info("k").waiter_count == 1
    });
    clock.set(&server, -DAY_SECONDS);
    b.receive().grant();
}

#[test]
fn a_step_forward_does_not_end_the_grace() {
    let clock = FakeClock::new(0);
    let (server, mut c) = start_on(&clock, "lock.grace-ms 900000");
    clock.set(&server, DAY_SECONDS);
    assert_busy(c.call("LOCK.ACQUIRE k A 90000"));
    assert_fresh(c.info_int("lock_grace_left_ms"), 900_000);
}
