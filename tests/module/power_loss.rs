//! A lone server whose machine loses power, and with it the end of the journal.

use crate::support::*;

/// Grants `lost`, which is within the bound that `kept` has set, and takes that entry away.
fn lose_a_grant(config: &str, prepare: impl Fn(&mut Connection)) -> (Server, Grant) {
    // The journal is synced each second, which now and then comes first.
    wait_for("an entry is lost", || {
        let (mut server, mut c) = start_with(config);
        c.call("LOCK.ACQUIRE kept A 60000").grant();
        prepare(&mut c);
        let lost = c.call("LOCK.ACQUIRE lost B 60000").grant();
        let mut is_torn = false;
        server.lose_power_at(|lengths| {
            is_torn = lengths.start() < lengths.end();
            *lengths.start()
        });
        is_torn.then_some((server, lost))
    })
}

#[test]
fn new_grants_wait_for_the_bound_while_known_holders_go_on() {
    let (mut server, lost) = lose_a_grant("", |_| ());
    for _ in 0..2 {
        server.restart();
        let mut c = server.connect();
        assert_busy(c.call("LOCK.ACQUIRE lost C 90000"));
        let end = c.info_int("lock_grace_left_ms") + now_ms(&mut c);
        assert!(end >= lost.token / 1000 + 60_000, "{end} {lost:?}");
        assert!(c.info_int("lock_grace_left_ms") < 70_000);
        assert!(floor(&mut c) >= lost.token);
        assert_eq!(c.call("LOCK.RENEW kept A 900000"), 900_000);
        assert_mentions(
            &c.info_field("lock_cannot_grant_text").unwrap(),
            "power loss",
        );
    }
}

#[test]
fn force_ends_the_grace_and_keeps_the_locks_and_the_order_of_tokens() {
    let (mut server, lost) = lose_a_grant("", |_| ());
    server.restart();
    let mut c = server.connect();
    assert_eq!(c.call("LOCK.RECOVER FORCE"), 1);
    assert!(c.call("LOCK.ACQUIRE lost C 90000").grant().token > lost.token);
    assert_lock(&mut c, "kept", &["A"], &[]);
}

#[test]
fn a_grant_that_came_through_a_gap_is_re_entered_only_by_one_who_knows_of_it() {
    let (mut server, _) = lose_a_grant("", |_| ());
    server.restart();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE kept A 90000 HOLDS 1")
        .expect_error("TRYAGAIN");
    let token = c.lock_info("kept").holders[0].token;
    c.call(format!("LOCK.ACQUIRE kept A 90000 TOKEN {token}"))
        .grant();
}

#[test]
fn a_rare_long_lease_is_synced_by_itself_and_causes_no_grace() {
    let (mut server, mut c) = start();
    c.call(format!("LOCK.ACQUIRE k A {MAX_MS}")).grant();
    server.lose_power_at(|lengths| *lengths.start());
    server.restart();
    let mut c = server.connect();
    assert_lock(&mut c, "k", &["A"], &[]);
    c.call("LOCK.ACQUIRE j A 90000").grant();
}

#[test]
fn a_clean_stop_before_a_reboot_causes_no_grace() {
    let (mut server, mut c) = start();
    c.pipeline(["LOCK.ACQUIRE j A 60000", "LOCK.ACQUIRE k A 60000"]);
    server.shut_down();
    server.lose_power_at(|lengths| *lengths.start());
    server.restart();
    let mut c = server.connect();
    assert_lock(&mut c, "k", &["A"], &[]);
    c.call("LOCK.ACQUIRE new A 90000").grant();
}

#[test]
fn an_aof_that_is_synced_before_each_reply_fills_the_gap() {
    let (mut server, _) = lose_a_grant(DURABLE, |c| let_pass(c, A_FEW_TICKS_MS));
    server.restart();
    let mut c = server.connect();
    // With I/O threads, a server can reply before it has written its AOF.
    if c.call("CONFIG GET io-threads").field("io-threads") == &"1" {
        assert_lock(&mut c, "lost", &["B"], &[]);
        c.call("LOCK.ACQUIRE new A 90000").grant();
    } else {
        assert_busy(c.call("LOCK.ACQUIRE lost C 90000"));
    }
}

#[test]
fn an_aof_that_has_been_weakened_does_not() {
    let (mut server, _) = lose_a_grant(DURABLE, |c| {
        let_pass(c, A_FEW_TICKS_MS);
        c.ok("CONFIG SET appendfsync everysec");
    });
    server.restart();
    assert_busy(server.connect().call("LOCK.ACQUIRE new A 90000"));
}

#[test]
fn nor_does_one_that_has_been_turned_on_again_and_is_not_rewritten_yet() {
    let (mut server, _) = lose_a_grant(DURABLE, |c| {
        c.ok("CONFIG SET appendonly no rdb-key-save-delay 3000000");
        c.ok("CONFIG SET appendonly yes");
        let_pass(c, A_FEW_TICKS_MS);
    });
    server.restart();
    assert_busy(server.connect().call("LOCK.ACQUIRE lost C 90000"));
}
