//! DETECT.

use crate::support::*;

fn detecting(key: &str, owner: &str) -> String {
    format!("LOCK.ACQUIRE {key} {owner} 90000 WAIT 50000 DETECT")
}

/// Owner n holds key n, and each but the last waits for the next key.
fn chain(server: &Server, c: &mut Connection, length: usize) -> Vec<Connection> {
    c.pipeline((0..length).map(|n| format!("LOCK.ACQUIRE k{n} O{n} 90000")));
    let link = |n| block(server, detecting(&format!("k{}", n + 1), &format!("O{n}")));
    (0..length - 1).map(link).collect()
}

#[test]
fn a_cycle_fails_only_the_request_that_would_close_it() {
    for length in [2, 3, 50] {
        let (server, mut c) = start();
        let waiters = chain(&server, &mut c, length);
        let (last, before) = (length - 1, digest(&mut c));
        c.call(detecting("k0", &format!("O{last}")))
            .expect_error("DEADLOCK");
        assert_eq!(digest(&mut c), before);
        assert_lock(&mut c, "k0", &["O0"], &[]);

        assert_eq!(c.call(format!("LOCK.RELEASE k{last} O{last}")), 0);
        for (n, mut waiter) in waiters.into_iter().enumerate().rev() {
            waiter.receive().grant();
            assert_eq!(waiter.call(format!("LOCK.RELEASE k{n} O{n}")), 0);
        }
        assert_eq!(c.info_int("lock_deadlocks"), 1);
    }
}

#[test]
fn a_cycle_through_a_place_in_a_queue_is_found() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x A 90000 SHARED").grant();
    c.call("LOCK.ACQUIRE y C 90000").grant();
    let _b = block(&server, detecting("x", "B"));
    // C could share x with A, but stands behind B.
    let _c = block(&server, detecting("x", "C") + " SHARED");
    c.call(detecting("y", "A")).expect_error("DEADLOCK");
    assert_lock(&mut c, "x", &["A"], &["B", "C"]);
    assert_eq!(c.info_int("lock_deadlocks"), 1);
}

#[test]
fn a_cycle_through_a_free_key_that_a_waiter_reserves_is_found() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x A 90000").grant();
    let _b = block(&server, "LOCK.MACQUIRE 2 x y B 90000 WAIT 50000 DETECT");
    c.call(detecting("y", "A")).expect_error("DEADLOCK");
    c.call("LOCK.MACQUIRE 2 z y A 90000 WAIT 50000 DETECT ORFAIL")
        .expect_error("DEADLOCK");
    assert_free(&mut c, "z");
}

#[test]
fn a_cycle_through_any_one_of_several_readers_is_found() {
    let (server, mut c) = start();
    c.pipeline(["R1", "R2", "R3"].map(|r| format!("LOCK.ACQUIRE x {r} 90000 SHARED")));
    c.call("LOCK.ACQUIRE y W 90000").grant();
    let _r2 = block(&server, detecting("y", "R2") + " SHARED");
    c.call(detecting("x", "W")).expect_error("DEADLOCK");
}

#[test]
fn a_cycle_counts_only_if_every_owner_in_it_asked() {
    for (first, second) in [("", "DETECT"), ("DETECT", "")] {
        let (server, mut c) = start();
        c.pipeline(["LOCK.ACQUIRE x A 90000", "LOCK.ACQUIRE y B 90000"]);
        let _a = block(
            &server,
            format!("LOCK.ACQUIRE y A 90000 WAIT 50000 {first}"),
        );
        assert_busy(c.call(format!("LOCK.ACQUIRE x B 90000 WAIT 10 {second}")));
    }
}

#[test]
fn a_request_that_would_not_block_is_merely_busy() {
    let (server, mut c) = start();
    let _waiters = chain(&server, &mut c, 2);
    assert_busy(c.call("LOCK.ACQUIRE k0 O1 90000 WAIT 0 DETECT"));
    assert_eq!(c.transaction([detecting("k0", "O1")]).items(), [Reply::Nil]);
}

#[test]
fn a_wait_that_has_ended_is_no_part_of_a_cycle() {
    let (server, mut c) = start();
    close(&server, chain(&server, &mut c, 2).remove(0));
    let _second = block(&server, detecting("k0", "O1"));
    c.call(detecting("k1", "O0")).expect_error("DEADLOCK");
}

#[test]
fn a_resent_wait_is_no_cycle_with_itself() {
    let (server, mut c) = start();
    let _waiters = chain(&server, &mut c, 2);
    let _behind = block(&server, detecting("k1", "C"));
    assert_busy(c.call("LOCK.ACQUIRE k1 O0 90000 WAIT 10 DETECT"));
}

#[test]
fn a_wait_for_a_permit_leads_nowhere() {
    let (server, mut c) = start();
    c.pipeline(["A", "other"].map(|o| format!("LOCK.ACQUIRE pool {o} 90000 SHARED LIMIT 2")));
    c.call("LOCK.ACQUIRE y B 90000").grant();
    let _a = block(&server, detecting("y", "A"));
    for mode in ["SHARED LIMIT 2", "SHARED"] {
        assert_busy(c.call(format!("LOCK.ACQUIRE pool B 90000 WAIT 10 DETECT {mode}")));
    }
}

#[test]
fn a_key_of_the_same_name_in_another_database_is_no_part_of_a_cycle() {
    let (server, mut c) = start();
    let _waiters = chain(&server, &mut c, 2);
    c.ok("SELECT 1");
    c.call("LOCK.ACQUIRE k0 other 90000").grant();
    assert_busy(c.call("LOCK.ACQUIRE k0 O1 90000 WAIT 10 DETECT"));
}

#[test]
fn of_two_requests_that_close_a_cycle_in_the_same_turn_only_one_fails() {
    let (server, mut c) = start();
    let mut a = hold(&server, "LOCK.ACQUIRE x A 90000");
    let mut b = hold(&server, "LOCK.ACQUIRE y B 90000");
    server.pause();
    a.send_all([&detecting("y", "A"), "LOCK.RELEASE x A"]);
    b.send_all([&detecting("x", "B"), "LOCK.RELEASE y B"]);
    server.resume();
    let mut replies = [a.receive(), b.receive()];
    replies.sort_by_key(|reply| reply.error_code().is_some());
    replies[0].grant();
    replies[1].expect_error("DEADLOCK");
    assert_eq!(c.info_int("lock_deadlocks"), 1);
}

#[test]
fn a_search_that_would_pass_a_thousand_edges_simply_waits() {
    for (readers, found) in [(990, true), (1010, false)] {
        let (server, mut c) = start();
        c.pipeline((1..=readers).map(|n| format!("LOCK.ACQUIRE x R{n} 90000 SHARED")));
        c.call("LOCK.ACQUIRE y W 90000").grant();
        let _last = block(&server, detecting("y", &format!("R{readers}")));
        let reply = c.call("LOCK.ACQUIRE x W 90000 WAIT 10 DETECT");
        assert_eq!(reply.error_code(), found.then_some("DEADLOCK"));
    }
}
