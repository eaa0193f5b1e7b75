//! LOCK.CONTENDED.

use crate::support::*;

/// Each key listed, with its waiters and its conflicts.
fn listed(reply: &Reply) -> Vec<(String, i64, i64)> {
    let row = |row: &Reply| {
        let [waiters, conflicts] = ["waiter-count", "conflicts"].map(|name| row.field(name).int());
        (row.field("key").text(), waiters, conflicts)
    };
    reply.items().iter().map(row).collect()
}

#[test]
fn queues_are_listed_longest_first_for_as_long_as_they_last() {
    let (server, mut c) = start();
    c.call("LOCK.MACQUIRE 3 quiet short long A 90000").grants();
    let _waiters = ["short B", "long B", "long C"]
        .map(|who| block(&server, format!("LOCK.ACQUIRE {who} 90000 WAIT 50000")));
    let_pass(&mut c, 2000);
    let expected = [("long".into(), 2, 0), ("short".into(), 1, 0)];
    assert_eq!(listed(&c.call("LOCK.CONTENDED")), expected);
    assert_eq!(listed(&c.call("lock.contended count 1")), expected[..1]);

    assert_eq!(c.call("LOCK.RELEASE short A"), 0);
    assert_eq!(listed(&c.call("LOCK.CONTENDED")), expected[..1]);
    c.ok("SELECT 1");
    assert_eq!(listed(&c.call("LOCK.CONTENDED")), []);
}

#[test]
fn clients_that_poll_show_as_conflicts_at_the_key_that_refused_them() {
    let (_server, mut c) = start();
    c.call("LOCK.MACQUIRE 2 warm hot A 90000").grants();
    let expected = [("hot".into(), 0, 3), ("warm".into(), 0, 1)];
    // A round that straddles two seconds is counted in two parts, and is then tried again.
    wait_until("a whole round shows", || {
        let second = now_ms(&mut c) / 1000;
        c.pipeline([
            "LOCK.ACQUIRE hot B 90000",
            "LOCK.ACQUIRE hot C 90000 ORFAIL",
            "LOCK.MACQUIRE 2 free hot B 90000",
            "LOCK.ACQUIRE warm B 90000",
            "LOCK.ACQUIRE warm A 90000",
        ]);
        wait_until("the second is over", || now_ms(&mut c) / 1000 > second);
        listed(&c.call("LOCK.CONTENDED")) == expected
    });
    wait_until("they are forgotten", || {
        listed(&c.call("LOCK.CONTENDED")).is_empty()
    });
}

#[test]
fn a_call_looks_at_a_bounded_number_of_queues() {
    let (server, mut c) = start();
    let _waiters = [0, 1, 2].map(|batch| {
        let keys = String::from_iter((0..1000).map(|n| format!("{batch}:{n} ")));
        c.call(format!("LOCK.ACQUIRE {batch}:0 A 90000")).grant();
        block(
            &server,
            format!("LOCK.MACQUIRE 1000 {keys}B 90000 WAIT 50000"),
        )
    });
    let rows = c.call("LOCK.CONTENDED COUNT 100000").items().len();
    assert!((2000..=2001).contains(&rows), "{rows}");
}
