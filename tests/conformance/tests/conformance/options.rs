//! A minimum and a maximum hold, and watching a leader.

use crate::support::*;

#[test]
fn a_minimum_hold_counts_from_the_grant_and_is_not_limited_by_the_longest_lease() {
    let (_server, mut c, client) = start_with(&format!("lock.max-lease-ms {SHORT_LEASE}"));
    let asked_at = now();
    client.hold(but(short(lock("k")), |it| it.min_hold_ms = Some(LONG)));
    client.hold(but(short(lock("passed")), |it| it.min_hold_ms = Some(50)));
    let_pass(700);
    client.release("passed").ok();
    assert_eq!(c.call("EXISTS passed"), 0);
    client.release("k").ok();
    let remainder = &c.lock_info("k").holders[0];
    assert_eq!(remainder.holds, 0);
    assert!(remainder.ttl_ms < LONG - 500);
    assert!(latest_end(&mut c, "k") >= asked_at + (LONG - 2) * MS);
}

#[test]
fn at_the_maximum_hold_the_holder_is_told_and_renewal_stops() {
    const MAX_HOLD: i64 = SHORT_LEASE + 500;
    let (_server, mut c, client) = start();
    let asked_at = now();
    client.hold(but(short(lock("k")), |it| it.max_hold_ms = Some(MAX_HOLD)));
    assert!(client.await_loss("k").at_us >= asked_at + (MAX_HOLD - 400) * MS);
    assert_mentions(&client.renew("k", LONG).fails(Lost), "maximum hold");
    wait_until("the lock is free", || c.call("EXISTS k") == 0);
}

#[test]
fn a_watch_gives_the_state_and_then_each_change_through_closed_and_silent_connections() {
    let server = Server::start();
    let (mut c, proxy) = (server.connect(), Proxy::start(server.port()));
    let client = Client::with(resending_for(8_000, options([proxy.url()])));
    let next = || client.send(Order::NextLeader { key: "k" });
    let leader = |pending: Pending| {
        let reply = pending.reply().ok();
        (reply.token, reply.owner)
    };
    assert_eq!(leader(next()), (0, None));

    let pending = next();
    wait_until("it observes", || c.info_int("lock_observers") == 1);
    let token = c.call(format!("LOCK.ACQUIRE k A {LONG}")).grant().token;
    assert_eq!(leader(pending), (token, Some("A".into())));

    let pending = next();
    wait_until("it observes", || c.info_int("lock_observers") == 1);
    assert!(c.call("CLIENT KILL TYPE normal").int() > 0);
    let mut b = server.connect();
    b.send(format!("LOCK.ACQUIRE k B {LONG} WAIT {LONG}"));
    c.wait_for_waiters("k", 1);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let token = b.receive().grant().token;
    assert_eq!(leader(pending), (token, Some("B".into())));

    let pending = next();
    wait_until("it observes", || c.info_int("lock_observers") == 1);
    proxy.silence_connections();
    assert_eq!(c.call("LOCK.RELEASE k B"), 0);
    assert_eq!(leader(pending), (0, None));
}
