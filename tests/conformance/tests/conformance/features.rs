//! Rule 12: a minimum and a maximum hold, who holds a lock, and watching a leader.

use crate::support::*;

#[test]
fn a_minimum_hold_counts_from_the_grant_and_is_not_limited_by_the_longest_lease() {
    let (_server, mut c, client) = start_with(&format!("lock.max-lease-ms {SHORT_LEASE}"));
    let asked_at = now();
    client.hold(Acquire {
        min_hold_ms: Some(LONG),
        ..short_lock("k")
    });
    let_pass(1500);
    client.release("k").ok();
    let remainder = &c.lock_info("k").holders[0];
    assert_eq!(remainder.holds, 0);
    assert!(remainder.ttl_ms < LONG - 500);
    assert!(latest_end(&mut c, "k") >= asked_at + (LONG - 2) * MS);
}

#[test]
fn a_minimum_hold_that_has_passed_frees_the_lock_at_once() {
    let (_server, mut c, client) = start();
    client.hold(Acquire {
        min_hold_ms: Some(50),
        ..lock("k")
    });
    let_pass(60);
    client.release("k").ok();
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn at_the_maximum_hold_the_holder_is_told_and_renewal_stops() {
    const MAX_HOLD: i64 = SHORT_LEASE + 1000;
    let (_server, mut c, client) = start();
    let asked_at = now();
    client.hold(Acquire {
        max_hold_ms: Some(MAX_HOLD),
        ..short_lock("k")
    });
    assert!(client.await_loss("k").at_us >= asked_at + (MAX_HOLD - 500) * MS);
    assert!(client.status("k").lost);
    wait_until("the lock is free", || c.call("EXISTS k") == 0);
}

#[test]
fn the_holders_are_listed_oldest_first() {
    let (_server, mut c, client) = start();
    let holders = || {
        let holders = client.call(Order::Holders { key: "k" }).ok().holders;
        Vec::from_iter(holders.into_iter().map(|it| (it.owner, it.token)))
    };
    assert_eq!(holders(), []);
    let mut share = |owner| {
        c.call(format!("LOCK.ACQUIRE k {owner} {LONG} SHARED"))
            .grant()
            .token
    };
    let expected = Vec::from_iter((0..120).map(|n| (format!("R{n}"), share(format!("R{n}")))));
    assert_eq!(holders(), expected);
}

#[test]
fn a_watch_gives_the_state_and_then_each_change_through_a_closed_connection() {
    let (server, mut c, client) = start();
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
    assert_eq!(
        leader(pending),
        (b.receive().grant().token, Some("B".into()))
    );
}

#[test]
fn a_watch_whose_connection_goes_silent_still_sees_the_change() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    client.call(Order::NextLeader { key: "k" }).ok();
    let pending = client.send(Order::NextLeader { key: "k" });
    wait_until("it observes", || c.info_int("lock_observers") == 1);
    proxy.silence_connections();
    occupy(&mut c, "k");
    assert_eq!(pending.reply().ok().owner.as_deref(), Some("other"));
}
