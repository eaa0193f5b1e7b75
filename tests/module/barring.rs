//! `BAR`: a release that refuses the acquire which it has overtaken.

use serial_test::serial;

use crate::support::*;

#[test]
fn the_owner_is_barred_from_that_key_alone_and_no_key_is_made() {
    let (_server, mut c) = start();
    c.call("LOCK.RELEASE k A HOLDS 0 BAR 90000")
        .expect_error("NOTHELD");
    c.call("LOCK.RELEASE k A HOLDS 0 BAR 1")
        .expect_error("NOTHELD");
    let_pass(&mut c, 2);
    for late in [
        "LOCK.ACQUIRE k A 90000 WAIT 50000",
        "LOCK.MACQUIRE 2 j k A 90000",
    ] {
        assert_mentions(&c.call(late).expect_error("NOTHELD"), "BAR");
    }
    assert_eq!(c.call("DBSIZE"), 0);
    c.call("LOCK.ACQUIRE j A 90000").grant();
    c.call("LOCK.ACQUIRE k B 90000").grant();
    c.ok("SELECT 1");
    c.call("LOCK.ACQUIRE k A 90000").grant();
}

#[test]
fn it_also_follows_a_release_of_a_grant_or_of_a_wait() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    for owner in ["B", "A"] {
        assert_eq!(c.call(format!("LOCK.RELEASE k {owner} BAR 90000")), 0);
        c.call(format!("LOCK.ACQUIRE k {owner} 90000"))
            .expect_error("NOTHELD");
    }
    assert_busy(b.receive());
    assert_free(&mut c, "k");
}

#[test]
fn it_ends_on_time() {
    let (_server, mut c) = start();
    c.call("LOCK.RELEASE k A BAR 30").expect_error("NOTHELD");
    let_pass(&mut c, 31);
    c.call("LOCK.ACQUIRE k A 90000").grant();
}

#[test]
#[serial(busy)]
fn at_the_cap_the_bar_that_would_end_first_gives_way() {
    let (_server, mut c) = start();
    let (before, long_key) = (c.info_int("used_memory"), "k".repeat(200));
    c.call("LOCK.RELEASE k first BAR 500000")
        .expect_error("NOTHELD");
    for batch in 0..100 {
        c.call("LOCK.ACQUIRE k first 90000").expect_error("NOTHELD");
        c.pipeline((0..1000).map(|n| format!("LOCK.RELEASE {long_key} {batch}-{n} BAR 600000")));
    }
    c.call("LOCK.ACQUIRE k first 90000").grant();
    c.call(format!("LOCK.ACQUIRE {long_key} 0-0 90000"))
        .expect_error("NOTHELD");
    assert!(c.info_int("used_memory") - before < 10_000_000);
}
