//! A lock takes the memory that its present holders need, and its key ends with them.

use serial_test::serial;

use crate::support::*;

#[test]
#[serial(busy)]
fn readers_that_leave_give_their_memory_back() {
    for leave in [
        "LOCK.RELEASE k #",
        "LOCK.BREAK k OWNER #",
        "LOCK.RELEASE k # AFTER 1",
    ] {
        let (_server, mut c) = start();
        let mut for_each = |owners: std::ops::Range<i32>, request: &str| {
            c.pipeline(owners.map(|n| request.replace('#', &n.to_string())));
        };
        for_each(0..10_000, "LOCK.ACQUIRE k # 900000 SHARED");
        for_each(0..50, "LOCK.ACQUIRE few # 900000 SHARED");
        for_each(0..1, "LOCK.ACQUIRE one # 900000 SHARED");
        for (left, gone, peer, slack) in [(50, 10_000, "few", 8), (1, 50, "one", 1)] {
            c.pipeline((left..gone).map(|n| leave.replace('#', &n.to_string())));
            let_pass(&mut c, 1);
            c.call("LOCK.RENEW k 0 1").int();
            let [used, needed] = ["k", peer].map(|key| c.call(["MEMORY", "USAGE", key]).int());
            assert!(used <= slack * needed, "{used} for {needed}, after {leave}");
        }
    }
}

#[test]
fn a_large_number_costs_a_sole_holder_only_a_few_bytes() {
    let (_server, mut c) = start();
    let mut usage = |requests: &[&str]| {
        for options in requests {
            c.call(format!("LOCK.ACQUIRE k A 90000 {options}")).grant();
        }
        let usage = c.call("MEMORY USAGE k").int();
        c.call("LOCK.BREAK k ALL");
        usage
    };
    let small = usage(&["SHARED LIMIT 255"]);
    for requests in [
        &["SHARED LIMIT 256"][..],
        &["SHARED LIMIT 100000 WEIGHT 100000"],
        &["", "HOLDS 1000000"],
    ] {
        assert!(usage(requests) <= small + 32, "{requests:?}");
    }
}

#[test]
fn a_lock_that_is_restored_without_a_ttl_and_moved_at_once_still_expires() {
    for (moves, db, key) in [
        (&["RENAME b c"][..], 0, "c"),
        (&["RENAMENX b c", "RENAME c d"], 0, "d"),
        (&["RENAME b c", "DEL a"], 0, "c"),
        (&["MOVE b 1"], 1, "b"),
        (&["SWAPDB 0 2"], 2, "b"),
        (&["RENAME b c", "SWAPDB 3 0"], 3, "c"),
    ] {
        let (_server, mut c) = start();
        c.call("LOCK.ACQUIRE a A 90000").grant();
        let (payload, deadline) = (c.call("DUMP a"), deadline(&mut c, "a"));
        c.ok("MULTI");
        c.call(args!["RESTORE", "b", 0, payload.bytes()]);
        c.pipeline(moves.iter().copied());
        c.call("EXEC").items();
        c.ok(format!("SELECT {db}"));
        wait_until("the key has a TTL", || {
            c.call(["PEXPIRETIME", key]) == deadline
        });
    }
}

#[test]
fn the_search_for_such_a_lock_leaves_another_locks_binding_alone() {
    let (server, mut c) = start();
    let holder = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    c.pipeline(["PERSIST k", "SELECT 1", "LOCK.ACQUIRE a A 90000"]);
    let restore = args!["RESTORE", "b", 0, c.call("DUMP a").bytes()];
    c.transaction([restore, args!["RENAME", "b", "c"]]);
    wait_until("the key has a TTL", || c.call("PTTL c").int() > 0);
    close(&server, holder);
    c.ok("SELECT 0");
    c.call("LOCK.ACQUIRE k B 90000").grant();
}
