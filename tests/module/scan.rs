//! LOCK.SCAN.

use std::collections::BTreeSet;

use crate::support::*;

/// Follows the cursor to its end, and calls `between` after each page.
fn scan_with(
    c: &mut Connection,
    options: &str,
    mut between: impl FnMut(&mut Connection),
) -> BTreeSet<String> {
    let (mut cursor, mut keys) = ("0".to_owned(), BTreeSet::new());
    loop {
        let page = c.call(format!("LOCK.SCAN {cursor} {options}"));
        cursor = page.items()[0].text();
        keys.extend(page.items()[1].texts());
        if cursor == "0" {
            return keys;
        }
        between(c);
    }
}

fn scan(c: &mut Connection, options: &str) -> String {
    Vec::from_iter(scan_with(c, options, |_| ())).join(" ")
}

#[test]
fn a_scan_finds_the_held_locks_of_its_database() {
    let (server, mut c) = start();
    assert_eq!(scan(&mut c, ""), "");
    c.ok("DEBUG POPULATE 200");
    c.call("LOCK.ACQUIRE held A 90000").grant();
    c.transaction([
        "LOCK.ACQUIRE lapsed A 5",
        "PERSIST lapsed",
        "DEBUG SLEEP 0.01",
    ]);
    let _b = block(&server, "LOCK.MACQUIRE 2 held awaited B 90000 WAIT 50000");
    assert_eq!(scan(&mut c, ""), "held");
    c.ok("SELECT 1");
    assert_eq!(scan(&mut c, ""), "");
}

#[test]
fn filters_combine() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE job:1 A 900000 SHARED").grant();
    c.call("LOCK.ACQUIRE job:2 B 90000").grant();
    c.call("LOCK.ACQUIRE user:1 A 90000").grant();
    c.call("LOCK.ACQUIRE job:1 C 90000 SHARED").grant();
    lapsed_grant(&mut c, "job:1", "D", "SHARED");
    let _waiters = [("job:2", "X"), ("job:2", "Y"), ("user:1", "X")].map(|(key, owner)| {
        block(
            &server,
            format!("LOCK.ACQUIRE {key} {owner} 90000 WAIT 50000"),
        )
    });
    for (options, expected) in [
        ("MATCH job:*", "job:1 job:2"),
        ("match *:[^2]", "job:1 user:1"),
        ("OWNER A", "job:1 user:1"),
        ("OWNER C", "job:1"),
        ("OWNER D", ""),
        ("OWNER X", ""),
        ("MINWAITERS 0", "job:1 job:2 user:1"),
        ("MINWAITERS 1", "job:2 user:1"),
        ("MINWAITERS 2", "job:2"),
        ("MINAGE 5", "job:1 job:2 user:1"),
        ("MINAGE 80000", ""),
        ("COUNT 1 MINWAITERS 1 OWNER A MINAGE 1 MATCH *1", "user:1"),
    ] {
        assert_eq!(scan(&mut c, options), expected, "{options}");
    }
}

#[test]
fn a_lock_that_is_held_throughout_is_found_while_the_table_grows() {
    let (_server, mut c) = start();
    c.pipeline((0..500).map(|n| format!("LOCK.ACQUIRE old{n} A 90000")));
    let mut pages = 0;
    let found = scan_with(&mut c, "MATCH old* COUNT 50", |c| {
        pages += 1;
        c.pipeline((0..20).map(|n| format!("LOCK.ACQUIRE new{pages}:{n} A 90000")));
    });
    assert_eq!(found.len(), 500);
    assert!(pages > 1);
}

#[test]
fn a_scan_returns_binary_keys_and_works_on_a_replica() {
    let (primary, mut c) = start();
    c.call(args!["LOCK.ACQUIRE", b"\0\xff", "A", 90000]).grant();
    let replica = primary.start_replica();
    let page = replica
        .connect_resp3()
        .call(args!["LOCK.SCAN", 0, "MATCH", b"\0*"]);
    assert_eq!(page.items()[1].items()[0].bytes(), b"\0\xff");
}
