//! A suspend of the holder's machine. To a program, it is a step of the wall clock that the monotonic
//! clock does not share.

use holdfast_testkit::FakeClock;

use crate::support::*;

fn start_on(clock: &FakeClock) -> (Server, Client) {
    let (server, client) = (Server::start(), Client::start(&clock.environment()));
    client.call(Order::Connect(options([server.url()]))).ok();
    (server, client)
}

#[test]
fn a_holder_knows_when_a_suspend_has_outlasted_its_lease() {
    let clock = FakeClock::new(0);
    let (_server, client) = start_on(&clock);
    client.hold(lock("polled"));
    client.hold(lock("awaited"));
    let told = client.send(Order::AwaitLoss { grant: "awaited" });
    let_pass(200);
    clock.shift_ms(LONG);
    assert!(client.status("polled").lost);
    told.reply().ok();
}

#[test]
fn a_shorter_suspend_counts_against_the_lease_and_brings_the_renewal_forward() {
    let clock = FakeClock::new(0);
    let (server, client) = start_on(&clock);
    let unrenewed = client.hold(unwatched(lock("unrenewed")));
    client.hold(lock("renewed"));
    clock.shift_ms(LONG / 2);
    assert!(client.status("unrenewed").until_us < unrenewed.until_us - LONG / 3 * MS);
    let mut c = server.connect();
    wait_until("it is renewed", || c.info_int("lock_renewals") > 0);
    assert!(!client.status("renewed").lost);
}

#[test]
fn a_wall_clock_that_is_set_back_lengthens_no_lease() {
    let clock = FakeClock::new(0);
    let (_server, client) = start_on(&clock);
    let grant = client.hold(unwatched(short(lock("k"))));
    clock.shift_ms(-LONG);
    assert!(client.status("k").until_us <= grant.until_us + 100 * MS);
    client.await_loss("k");
}
