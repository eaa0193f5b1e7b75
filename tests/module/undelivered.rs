//! Grants whose connection closes before the server can reply.

use serial_test::serial;

use crate::support::*;

/// Hands A's lock on `key` over and closes `waiter`, with no turn of the event loop in between.
#[track_caller]
fn release_and_kill(c: &mut Connection, key: &str, waiter: &mut Connection) {
    let replies = c.transaction([format!("LOCK.RELEASE {key} A"), kill(waiter)]);
    assert_eq!(replies.items(), [0, 1]);
}

#[test]
fn a_grant_to_a_killed_waiter_is_undone_and_the_next_is_served() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 900000 WAIT 50000");
    let mut next = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    release_and_kill(&mut c, "k", &mut b);
    next.receive().grant();
    assert_lock(&mut c, "k", &["C"], &[]);
}

#[test]
fn a_grant_is_undone_when_the_close_is_read_in_the_same_turn_as_the_release() {
    close_and_release_in_one_turn(0);
}

/// On Valkey, the module finds out in another way once there are this many.
#[test]
#[serial(busy)]
fn a_grant_is_undone_likewise_among_over_five_hundred_connections() {
    close_and_release_in_one_turn(510);
}

fn close_and_release_in_one_turn(idle_connections: usize) {
    // With I/O threads, the reply may be written before the close is read.
    let server = Server::builder().arg("--io-threads").arg("1").start();
    let _idle: Vec<_> = (0..idle_connections).map(|_| server.connect()).collect();
    let mut c = server.connect();
    // The kernel chooses which socket the server reads first, so try until the release won.
    wait_until("a grant was made and undone", || {
        c.call("LOCK.ACQUIRE k A 90000").grant();
        let b = block(&server, "LOCK.ACQUIRE k B 900000 WAIT 50000");
        let grants = c.info_int("lock_grants");
        server.pause();
        c.send("LOCK.RELEASE k A");
        drop(b);
        server.resume();
        assert_eq!(c.receive(), 0);
        wait_until("B holds nothing", || c.call("EXISTS k") == 0);
        c.info_int("lock_grants") > grants
    });
}

#[test]
fn every_key_of_an_undelivered_grant_is_undone_but_a_reentry_is_not() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x A 90000").grant();
    c.call("LOCK.ACQUIRE held B 90000").grant();
    let mut b = block(&server, "LOCK.MACQUIRE 3 x y held B 900000 WAIT 50000");
    release_and_kill(&mut c, "x", &mut b);
    wait_until("the new grants are undone", || c.call("EXISTS x y") == 0);
    assert_eq!(c.lock_info("held").holders[0].holds, 2);
}

#[test]
fn a_grant_that_a_twin_received_is_not_undone() {
    for closing in [0, 1] {
        let (server, mut c) = start();
        c.call("LOCK.ACQUIRE k A 90000").grant();
        let mut twins =
            [(); 2].map(|()| block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000 HOLDS 1"));
        release_and_kill(&mut c, "k", &mut twins[closing]);
        let token = twins[1 - closing].receive().grant().token;
        let_pass(&mut c, 20);
        assert_fresh(c.call(format!("LOCK.CHECK k {token}")).int(), 90000);
    }
}

#[test]
fn a_grant_that_a_resend_received_is_not_undone() {
    for resend_first in [true, false] {
        let (server, mut c) = start();
        c.call("LOCK.ACQUIRE k A 90000").grant();
        let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000 HOLDS 1");
        let mut steps = [
            "LOCK.RELEASE k A",
            &kill(&mut b),
            "LOCK.ACQUIRE k B 90000 HOLDS 1",
        ]
        .map(str::to_owned);
        let resend = if resend_first { 1 } else { 2 };
        steps.swap(2, resend);
        let token = c.transaction(steps).items()[resend].grant().token;
        let_pass(&mut c, 20);
        assert_fresh(c.call(format!("LOCK.CHECK k {token}")).int(), 90000);
    }
}

#[test]
fn undoing_a_grant_spares_the_owners_next_one() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    c.transaction([
        "LOCK.RELEASE k A",
        "LOCK.RELEASE k B",
        "LOCK.ACQUIRE k B 90000",
        &kill(&mut b),
    ]);
    let_pass(&mut c, 20);
    assert_lock(&mut c, "k", &["B"], &[]);
}

#[test]
fn a_delivered_grant_outlives_its_connection() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
    close(&server, b);
    assert_lock(&mut c, "k", &["B"], &[]);
}

#[test]
fn an_undoing_reaches_the_replica() {
    let (primary, mut c) = start();
    let replica = primary.start_replica();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&primary, "LOCK.ACQUIRE k B 900000 WAIT 50000");
    release_and_kill(&mut c, "k", &mut b);
    wait_until("B holds nothing", || c.call("EXISTS k") == 0);
    replica.wait_for_sync_with(&primary);
    assert_free(&mut replica.connect(), "k");
}
