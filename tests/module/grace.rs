//! `lock.grace-ms` on a server that has no journal.

use std::time::Instant;

use crate::support::*;

#[test]
fn every_lock_is_busy_during_the_grace_and_the_reason_is_given() {
    let (server, mut c) = start_with("lock.grace-ms 900000");
    for acquire in [
        "ACQUIRE k A 90000",
        "ACQUIRE k A 90000 SHARED",
        "MACQUIRE 2 j k A 90000",
    ] {
        assert_busy(c.call(format!("LOCK.{acquire}")));
        assert_busy(c.call(format!("LOCK.{acquire} WAIT 5")));
        assert_mentions(
            &c.call(format!("LOCK.{acquire} ORFAIL"))
                .expect_error("LOCKED"),
            "grace",
        );
    }
    assert_eq!(c.call("DBSIZE"), 0);
    assert_fresh(c.info_int("lock_grace_left_ms"), 900_000);
    assert_mentions(&server.log(), "grace");
}

#[test]
fn waiters_queue_through_the_grace_and_are_served_at_its_end() {
    let started = Instant::now();
    let server = Server::builder().module_args("grace-ms 700").start();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 90000 WAIT 50000").grant();
    assert!(started.elapsed().as_millis() >= 700);
    assert_eq!(c.info_int("lock_grace_left_ms"), 0);
}

#[test]
fn a_stored_holder_must_show_that_it_knows_of_its_grant() {
    let (mut server, mut c) = start_with(DURABLE);
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    delete_journal(&mut server);
    server.restart_with(|b| b.config("lock.grace-ms 900000"));
    let mut c = server.connect();
    for blind in [
        "ACQUIRE k A 90000",
        "ACQUIRE k A 90000 HOLDS 1 WAIT 50000",
        "MACQUIRE 1 k A 90000",
    ] {
        c.call(format!("LOCK.{blind}")).expect_error("TRYAGAIN");
    }
    assert_eq!(c.call("LOCK.ACQUIRE k A 90000 HOLDS 2").grant().holds, 2);
    assert_eq!(
        c.call(format!("LOCK.ACQUIRE k A 90000 TOKEN {token}"))
            .grant()
            .holds,
        3
    );
    assert_eq!(c.call("LOCK.RENEW k A 200000"), 200_000);
}

#[test]
fn neither_a_release_nor_a_downgrade_admits_anybody_during_the_grace() {
    let (mut server, mut c) = start_with(DURABLE);
    c.call("LOCK.ACQUIRE k A 90000").grant();
    delete_journal(&mut server);
    server.restart_with(|b| b.config("lock.grace-ms 900000"));
    let mut c = server.connect();
    let _b = block(&server, "LOCK.ACQUIRE k B 90000 SHARED WAIT 50000");
    c.ok("LOCK.DOWNGRADE k A");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let_pass(&mut c, A_FEW_TICKS_MS);
    assert_lock(&mut c, "k", &[], &["B"]);
}

#[test]
fn a_server_that_restarts_empty_lets_the_lost_lease_run_out() {
    let (mut server, mut c) = start_with("lock.max-lease-ms 500\nlock.grace-ms 500");
    let a = c.call("LOCK.ACQUIRE k A 500 WAIT 50000").grant();
    server.lose_disk();
    server.restart();
    let b = server
        .connect()
        .call("LOCK.ACQUIRE k B 500 WAIT 50000")
        .grant();
    assert!(b.token / 1000 >= a.token / 1000 + 500, "{a:?} {b:?}");
}

#[test]
fn a_server_that_has_its_journal_does_not_wait_again() {
    let (mut server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    server.restart_with(|b| b.config("lock.grace-ms 900000"));
    server.connect().call("LOCK.ACQUIRE j A 90000").grant();
}
