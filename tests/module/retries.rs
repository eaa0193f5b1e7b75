//! Reentrancy, and the options that make a command safe to send twice.

use crate::support::*;

#[test]
fn each_acquire_by_the_holder_needs_its_own_release() {
    let (_server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    for holds in [2, 3] {
        let grant = c.call("LOCK.ACQUIRE k A 90000").grant();
        assert_eq!((grant.token, grant.holds), (token, holds));
    }
    for left in [2, 1, 0] {
        assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
        assert_eq!(c.call("LOCK.RELEASE k A"), left);
    }
    assert_free(&mut c, "k");
}

#[test]
fn a_resent_acquire_counts_once() {
    let (_server, mut c) = start();
    let first = c.call("LOCK.ACQUIRE k A 90000 HOLDS 1").grant();
    for holds in [1, 1, 2, 2] {
        let grant = c
            .call(format!("LOCK.ACQUIRE k A 90000 HOLDS {holds}"))
            .grant();
        assert_eq!((grant.token, grant.holds), (first.token, holds));
    }
}

#[test]
fn a_resent_release_does_not_free_the_outer_hold() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("LOCK.RELEASE k A HOLDS 1"), 1);
    assert_eq!(c.call("LOCK.RELEASE k A HOLDS 1"), 1);
    assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
}

#[test]
fn holds_moves_the_count_one_way_only() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("LOCK.ACQUIRE k A 90000 HOLDS 5").grant().holds, 5);
    assert_eq!(c.call("LOCK.ACQUIRE k A 90000 HOLDS 2").grant().holds, 5);
    assert_eq!(c.call("LOCK.RELEASE k A HOLDS 9"), 5);
    assert_eq!(c.call("LOCK.RELEASE k A HOLDS 2"), 2);
    assert_eq!(c.call("LOCK.RELEASE k A HOLDS 0"), 0);
    assert_free(&mut c, "k");
}

#[test]
fn a_resent_acquire_still_extends_the_lease() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000 HOLDS 1").grant();
    assert_eq!(
        c.call("LOCK.ACQUIRE k A 200000 HOLDS 1").grant().ttl_ms,
        200_000
    );
}

#[test]
fn a_nested_acquire_does_not_hide_a_loss() {
    let (_server, mut c) = start();
    let token = lapsed_grant(&mut c, "k", "A", "");
    let assert_refused = |c: &mut Connection| {
        for option in ["HOLDS 2".to_owned(), format!("TOKEN {token}")] {
            for wait in ["", "WAIT 50000", "ORFAIL"] {
                c.call(format!("LOCK.ACQUIRE k A 90000 {option} {wait}"))
                    .expect_error("NOTHELD");
            }
        }
    };
    c.call("LOCK.ACQUIRE k B 90000").grant();
    assert_refused(&mut c);
    assert_eq!(c.call("LOCK.RELEASE k B"), 0);
    assert_refused(&mut c);
    assert_free(&mut c, "k");
}

#[test]
fn a_late_duplicate_cannot_touch_the_owners_next_grant() {
    let (_server, mut c) = start();
    let old = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    assert_eq!(c.call(format!("LOCK.RELEASE k A TOKEN {old}")), 0);
    let new = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    let calls = [
        "ACQUIRE k A 900000",
        "RENEW k A 900000",
        "DOWNGRADE k A",
        "RELEASE k A HOLDS 0",
    ];
    let before = digest(&mut c);
    for call in calls {
        c.call(format!("LOCK.{call} TOKEN {old}"))
            .expect_error("NOTHELD");
    }
    assert_eq!(digest(&mut c), before);
    for call in calls {
        assert_eq!(
            c.call(format!("LOCK.{call} TOKEN {new}")).error_code(),
            None
        );
    }
    assert_free(&mut c, "k");
}

#[test]
fn a_token_is_no_use_to_another_owner() {
    let (_server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE k A 90000 SHARED").grant().token;
    c.call("LOCK.ACQUIRE k B 90000 SHARED").grant();
    for owner in ["B", "C"] {
        c.call(format!("LOCK.RELEASE k {owner} TOKEN {token}"))
            .expect_error("NOTHELD");
    }
    assert_lock(&mut c, "k", &["A", "B"], &[]);
}

#[test]
fn a_resent_final_release_does_no_harm() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("LOCK.RELEASE k A HOLDS 0"), 0);
    c.call("LOCK.RELEASE k A HOLDS 0").expect_error("NOTHELD");
    assert_free(&mut c, "k");
}

#[test]
fn the_hold_count_stops_at_a_million() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    c.call("LOCK.ACQUIRE k A 90000 HOLDS 1000000").grant();
    let before = digest(&mut c);
    for one_more in ["LOCK.ACQUIRE k A 900000", "LOCK.MACQUIRE 2 j k A 900000"] {
        assert_mentions(&c.call(one_more).expect_error("ERR"), "holds");
    }
    assert_eq!(digest(&mut c), before);
    assert_eq!(c.call("LOCK.RELEASE k A"), 999_999);
}
