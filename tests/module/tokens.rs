//! Fencing tokens, their floor, and LOCK.CHECK.

use crate::support::*;

#[test]
fn a_token_is_the_time_in_microseconds_and_becomes_the_floor() {
    let (_server, mut c) = start();
    let before = now_ms(&mut c);
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    assert!((before..=now_ms(&mut c)).contains(&(token / 1000)));
    assert_eq!(c.call("LOCK.TOKENFLOOR"), token);
}

#[test]
fn tokens_rise_across_keys_and_databases_however_fast_they_are_issued() {
    let (_server, mut c) = start();
    let mut last = 0;
    for db in 0..3 {
        c.ok(format!("SELECT {db}"));
        for reply in c.pipeline((0..500).map(|n| format!("LOCK.ACQUIRE k{n} A 90000"))) {
            assert!(reply.grant().token > last);
            last = reply.grant().token;
        }
    }
}

#[test]
fn the_floor_only_rises_and_only_new_grants_move_it() {
    let (_server, mut c) = start();
    assert_eq!(c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")), FAR_FLOOR);
    assert_eq!(c.call("LOCK.TOKENFLOOR 7"), FAR_FLOOR);
    assert_eq!(
        c.call("LOCK.ACQUIRE k A 90000").grant().token,
        FAR_FLOOR + 1
    );
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
    assert_busy(c.call("LOCK.MACQUIRE 2 j k B 90000"));
    assert_eq!(floor(&mut c), FAR_FLOOR + 1);
}

#[test]
fn tokens_pass_the_highest_floor_that_can_be_set() {
    let (_server, mut c) = start();
    let highest = 1_i64 << 52;
    c.call(format!("LOCK.TOKENFLOOR {}", highest + 1))
        .expect_error("ERR");
    assert_eq!(c.call(format!("LOCK.TOKENFLOOR {highest}")), highest);
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    assert_eq!(token, highest + 1);
    assert_eq!(c.call(format!("LOCK.RELEASE k A TOKEN {token}")), 0);
}

#[test]
fn flushing_and_reloading_leave_the_floor() {
    let (_server, mut c) = start();
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    for (wipe, n) in ["FLUSHALL", "FLUSHALL ASYNC", "FLUSHDB", "DEBUG RELOAD"]
        .iter()
        .zip(1..)
    {
        c.ok(wipe);
        assert_eq!(
            c.call("LOCK.ACQUIRE k A 90000").grant().token,
            FAR_FLOOR + n
        );
        assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    }
}

#[test]
fn check_gives_the_time_left_of_that_grant_alone() {
    let (_server, mut c) = start();
    let lapsed = lapsed_grant(&mut c, "k", "R0", "SHARED");
    let short = c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant().token;
    let long = c.call("LOCK.ACQUIRE k R2 500000 SHARED").grant().token;
    assert_fresh(c.call(format!("LOCK.CHECK k {short}")).int(), 90000);
    assert_fresh(c.call(format!("LOCK.CHECK k {long}")).int(), 500_000);
    assert_eq!(c.call("LOCK.RELEASE k R1"), 0);
    for (key, token) in [
        ("k", lapsed),
        ("k", short),
        ("k", long + 1),
        ("other", long),
    ] {
        assert_eq!(c.call(format!("LOCK.CHECK {key} {token}")), 0);
    }
}

#[test]
fn check_fences_a_write_in_the_same_script() {
    let (_server, mut c) = start();
    let script = "if redis.call('LOCK.CHECK', KEYS[1], ARGV[1]) > 0 then
                    return redis.call('INCR', KEYS[2]) end";
    let stale = lapsed_grant(&mut c, "k", "A", "");
    let live = c.call("LOCK.ACQUIRE k B 90000").grant().token;
    assert!(
        c.call(args!["EVAL", script, 2, "k", "writes", stale])
            .is_nil()
    );
    assert_eq!(c.call(args!["EVAL", script, 2, "k", "writes", live]), 1);
}

#[test]
fn a_token_survives_being_a_lua_number() {
    let (_server, mut c) = start();
    c.call(format!("LOCK.TOKENFLOOR {}", 1_i64 << 52)).int();
    let script = "local grant = redis.call('LOCK.ACQUIRE', KEYS[1], 'A', 90000)
                  return {grant[1], redis.call('LOCK.RELEASE', KEYS[1], 'A', 'TOKEN', grant[1])}";
    assert_eq!(
        c.call(["EVAL", script, "1", "k"]).items(),
        [(1 << 52) + 1, 0]
    );
}
