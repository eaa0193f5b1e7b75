//! The server's own commands, used on a lock's key.

use crate::support::*;

/// A holds k for longer than B, who waits, is willing to.
fn awaited() -> (Server, Connection, Connection) {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 900000").grant();
    let b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    (server, c, b)
}

#[test]
fn however_the_key_vanishes_the_waiter_gets_the_lock() {
    for vanish in [
        "DEL k",
        "UNLINK k",
        "FLUSHALL",
        "FLUSHALL ASYNC",
        "FLUSHDB",
        "FLUSHDB ASYNC",
        "PEXPIRE k 20",
        "PEXPIRE k -1",
        "PEXPIREAT k 1",
        "RENAME k j",
        "RENAMENX k j",
        "MOVE k 1",
        "SWAPDB 0 1",
        "SWAPDB 1 0",
        "SORT nothing STORE k",
    ] {
        let (_server, mut c, mut b) = awaited();
        assert_eq!(c.call(vanish).error_code(), None);
        assert!(!b.receive().is_nil(), "{vanish}");
        assert_lock(&mut c, "k", &["B"], &[]);
    }
}

#[test]
fn a_newcomer_cannot_slip_in_behind_a_deletion() {
    for vanish in ["DEL k", "FLUSHALL", "SWAPDB 0 1"] {
        let (_server, mut c, mut b) = awaited();
        let replies = c.transaction([vanish, "LOCK.ACQUIRE k C 90000"]);
        assert_eq!(replies.items()[1], Reply::Nil, "{vanish}");
        b.receive().grant();
    }
}

#[test]
fn a_shorter_ttl_breaks_the_lock_of_every_holder() {
    let (_server, mut c) = start();
    c.pipeline(["R1", "R2"].map(|owner| format!("LOCK.ACQUIRE k {owner} 900000 SHARED")));
    assert_eq!(c.call("PEXPIRE k 10"), 1);
    let_pass(&mut c, 10);
    c.call("LOCK.RENEW k R1 90000").expect_error("NOTHELD");
    assert_free(&mut c, "k");
}

#[test]
fn persist_and_a_longer_ttl_extend_nothing() {
    let (_server, mut c) = start();
    for extend in ["PERSIST k", "PEXPIRE k 900000"] {
        c.transaction(["LOCK.ACQUIRE k A 20", extend]);
        let_pass(&mut c, 20);
        assert_lock(&mut c, "k", &[], &[]);
        c.call("LOCK.RENEW k A 90000").expect_error("NOTHELD");
        c.transaction(["LOCK.ACQUIRE k A 50", extend]);
        c.call("LOCK.ACQUIRE k B 90000 WAIT 50000").grant();
        assert_fresh(c.call("PTTL k").int() - 1, 90000);
        assert_eq!(c.call("LOCK.RELEASE k B"), 0);
    }
}

#[test]
fn a_client_stays_in_its_database_whatever_has_happened_to_locks() {
    let (_server, mut c) = start();
    c.pipeline([
        "LOCK.ACQUIRE k A 90000",
        "RENAME k j",
        "DEL j",
        "MSET a 1 b 2",
    ]);
    for command in ["COPY a a DB 1", "MOVE a 2"] {
        assert_eq!(c.call(command), 1);
        assert_eq!(c.call("GET b"), "2");
    }
}

#[test]
fn rename_move_and_swapdb_carry_the_grants() {
    for (carry, db, key) in [
        ("RENAME k j", 0, "j"),
        ("MOVE k 1", 1, "k"),
        ("SWAPDB 0 1", 1, "k"),
    ] {
        let (_server, mut c) = start();
        let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
        assert_eq!(c.call(carry).error_code(), None);
        c.call("LOCK.RENEW k A 90000").expect_error("NOTHELD");
        c.ok(format!("SELECT {db}"));
        assert_eq!(c.call(format!("LOCK.RELEASE {key} A TOKEN {token}")), 0);
    }
}

#[test]
fn a_waiter_that_finds_itself_a_holder_is_told_to_try_again() {
    let (_server, mut c, mut b) = awaited();
    c.call("LOCK.ACQUIRE j B 900000").grant();
    c.ok("RENAME j k");
    b.receive().expect_error("TRYAGAIN");
    assert_lock(&mut c, "k", &["B"], &[]);
}

#[test]
fn so_is_one_that_is_neither_the_oldest_holder_nor_the_head_of_the_queue() {
    let (server, mut c, _b) = awaited();
    let mut reader = block(&server, "LOCK.ACQUIRE k R2 90000 SHARED WAIT 50000");
    c.pipeline(["R1", "R2"].map(|owner| format!("LOCK.ACQUIRE j {owner} 900000 SHARED")));
    c.ok("RENAME j k");
    reader.receive().expect_error("TRYAGAIN");
    assert_lock(&mut c, "k", &["R1", "R2"], &["B"]);
}

#[test]
fn a_restored_lock_leaves_no_key_after_its_lease_whatever_ttl_it_was_given() {
    let (server, mut c) = start();
    let lapsing = c.transaction(["LOCK.ACQUIRE lapsed A 5", "DUMP lapsed"]);
    let replica = server.start_replica();
    c.call("LOCK.ACQUIRE live A 90000").grant();
    let live = c.call("DUMP live");
    let_pass(&mut c, 5);
    for ttl in [0, 900_000] {
        c.ok(args!["RESTORE", "lapsed", ttl, lapsing.items()[1].bytes()]);
        wait_until("the key is gone", || c.call("EXISTS lapsed") == 0);
        c.ok(args!["RESTORE", "live", ttl, live.bytes(), "REPLACE"]);
        let deadline = deadline(&mut c, "live");
        for node in [&server, &replica] {
            wait_until("the key expires with its holder", || {
                node.connect().call("PEXPIRETIME live") == deadline
            });
        }
    }
    for node in [&server, &replica] {
        assert_eq!(node.connect().info_int("lock_tracked_keys"), 0);
    }
}

#[test]
fn a_lock_that_arrives_under_an_awaited_name_lapses_on_its_own_time() {
    let (_server, mut c, mut b) = awaited();
    c.transaction(["LOCK.ACQUIRE j C 100", "PERSIST j", "RENAME j k"]);
    b.receive().grant();
}

#[test]
fn a_lock_cannot_be_copied_or_read_as_another_type() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let before = digest(&mut c);
    c.call("COPY k j").expect_error("ERR");
    for other_type in ["GET k", "INCR k", "HGET k A", "LPUSH k x"] {
        c.call(other_type).expect_error("WRONGTYPE");
    }
    assert_eq!(c.call("SETNX k v"), 0);
    assert_eq!(digest(&mut c), before);
}

#[test]
fn a_key_of_another_type_is_refused_and_left_alone() {
    let (_server, mut c) = start();
    c.ok("SET text A PX 900000");
    assert_eq!(c.call("HSET hash A 1"), 1);
    let before = digest(&mut c);
    for key in ["text", "hash"] {
        for call in [
            "ACQUIRE # A 90000",
            "ACQUIRE # A 90000 WAIT 50000",
            "MACQUIRE 2 k # A 90000",
            "RENEW # A 90000",
            "RELEASE # A",
            "DOWNGRADE # A",
            "CHECK # 1",
            "OBSERVE # WAIT 50000",
            "INFO #",
            "BREAK # ALL",
        ] {
            c.call(format!("LOCK.{}", call.replace('#', key)))
                .expect_error("WRONGTYPE");
        }
    }
    assert_eq!(digest(&mut c), before);
}

#[test]
fn waiters_learn_that_their_key_became_another_type() {
    let (server, mut c, mut b) = awaited();
    let mut multi = block(&server, "LOCK.MACQUIRE 2 k free C 90000 WAIT 50000");
    c.ok("SET free v");
    multi.receive().expect_error("WRONGTYPE");
    c.ok("SET k v");
    b.receive().expect_error("WRONGTYPE");
    assert_eq!(c.call("MGET k free").texts(), ["v", "v"]);
}

#[test]
fn a_close_leaves_alone_whatever_replaced_the_bound_lock() {
    let (server, mut c) = start();
    let a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    c.ok("SET k v");
    close(&server, a);
    let_pass(&mut c, 20);
    assert_eq!(c.pipeline(["STRLEN k", "PTTL k"]), [1, -1]);
}
