//! LOCK.BREAK.

use crate::support::*;

#[track_caller]
fn removed(reply: Reply) -> Vec<(String, i64)> {
    let pairs = reply.items().iter().map(Reply::items);
    pairs.map(|pair| (pair[0].text(), pair[1].int())).collect()
}

#[test]
fn a_broken_holder_learns_of_it_however_many_holds_it_had() {
    let (_server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    c.call("LOCK.ACQUIRE k A 90000 HOLDS 3").grant();
    assert_eq!(
        removed(c.call("LOCK.BREAK k OWNER A")),
        [("A".into(), token)]
    );
    c.call("LOCK.RENEW k A 90000").expect_error("NOTHELD");
    assert_free(&mut c, "k");
}

#[test]
fn a_resent_break_spares_the_next_holder() {
    let (server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(
        removed(c.call(format!("LOCK.BREAK k TOKEN {token}"))).len(),
        1
    );
    assert_eq!(removed(c.call(format!("LOCK.BREAK k TOKEN {token}"))), []);
    b.receive().grant();
    assert_lock(&mut c, "k", &["B"], &[]);
}

#[test]
fn a_break_removes_the_holders_that_it_names() {
    let (_server, mut c) = start();
    let readers = ["R1", "R2", "R3", "R4"].map(|owner| {
        let grant = c
            .call(format!("LOCK.ACQUIRE k {owner} 90000 SHARED"))
            .grant();
        (owner.to_owned(), grant.token)
    });
    let by_token = format!("LOCK.BREAK k TOKEN {}", readers[1].1);
    assert_eq!(removed(c.call("LOCK.BREAK k OWNER nobody")), []);
    assert_eq!(removed(c.call("LOCK.BREAK k OWNER R1")), readers[..1]);
    assert_eq!(removed(c.call(by_token)), readers[1..2]);
    assert_eq!(removed(c.call("LOCK.BREAK k ALL")), readers[2..]);
    assert_eq!(removed(c.call("LOCK.BREAK k ALL")), []);
    assert_free(&mut c, "k");
}

#[test]
fn a_break_touches_no_waiter_and_reports_no_lapsed_holder() {
    let (server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE k A 90000 SHARED").grant().token;
    lapsed_grant(&mut c, "k", "lapsed", "SHARED");
    let _b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    let _c = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    assert_eq!(removed(c.call("LOCK.BREAK k OWNER B")), []);
    assert_eq!(removed(c.call("LOCK.BREAK k ALL")), [("A".into(), token)]);
    assert_lock(&mut c, "k", &["B"], &["C"]);
}
