//! LOCK.INFO and LOCK.NEWOWNER.

use std::collections::HashSet;

use crate::support::*;

#[test]
fn info_describes_a_free_lock() {
    let (_server, mut c) = start();
    assert_eq!(
        format!("{:?}", c.call("LOCK.INFO k")),
        r#"["mode", "free", "holder-count", 0, "waiter-count", 0, "holders", [], "waiters", []]"#
    );
}

#[test]
fn info_describes_a_holder() {
    let (server, mut c) = start();
    let granted = now_ms(&mut c);
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    let_pass(&mut c, 30);
    let mut last = hold(&server, "LOCK.ACQUIRE k A 200000");
    let info = c.lock_info("k");
    let (holder, now) = (&info.holders[0], now_ms(&mut c));
    assert_eq!(info.mode, "exclusive");
    assert_eq!((holder.token, holder.holds, holder.limit), (token, 2, 1));
    assert_eq!(
        (holder.ephemeral, holder.client_id),
        (false, Some(last.id()))
    );
    assert!((30..=now - granted).contains(&holder.age_ms), "{holder:?}");
    assert!((granted + 30..=now).contains(&(holder.expires_at_ms - holder.ttl_ms)));
    assert_fresh(holder.ttl_ms, 200_000);
}

#[test]
fn info_describes_waiters_and_follows_them_into_the_lock() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000 SHARED LIMIT 4");
    let_pass(&mut c, 30);
    let _c = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000 SHARED");
    let waiters = c.lock_info("k").waiters;
    assert_eq!((waiters[0].limit, waiters[1].limit), (4, 0));
    assert_eq!(waiters[0].client_id, Some(b.id()));
    assert!(
        waiters[0].waited_ms >= waiters[1].waited_ms + 29,
        "{waiters:?}"
    );
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let info = c.lock_info("k");
    assert_eq!(info.mode, "shared");
    assert_eq!(
        (info.holders[0].limit, info.holders[0].client_id),
        (4, Some(b.id()))
    );
}

#[test]
fn a_grant_made_in_a_script_has_no_client_id() {
    let (_server, mut c) = start();
    c.call([
        "EVAL",
        "return redis.call('LOCK.ACQUIRE', KEYS[1], 'A', 90000)",
        "1",
        "k",
    ])
    .grant();
    assert_eq!(c.lock_info("k").holders[0].client_id, None);
}

#[test]
fn info_cuts_its_lists_but_not_its_counts() {
    let (server, mut c) = start();
    c.pipeline((0..120).map(|n| format!("LOCK.ACQUIRE k R{n} {} SHARED", 900_000 - n * 1000)));
    let _waiters =
        ["X", "Y", "Z"].map(|o| block(&server, format!("LOCK.ACQUIRE k {o} 90000 WAIT 50000")));
    assert_eq!(c.lock_info("k").holders.len(), 100);
    let info = c.call("LOCK.INFO k COUNT 2").lock_info();
    assert_eq!((info.holder_count, info.waiter_count), (120, 3));
    assert_eq!(
        (info.owners(), info.queue()),
        (vec!["R0", "R1"], vec!["X", "Y"])
    );
    assert_eq!(
        c.call("LOCK.INFO k COUNT 1000").lock_info().holders.len(),
        120
    );
}

#[test]
fn new_owners_are_version_4_uuids_that_a_restart_does_not_repeat() {
    let (mut server, _) = start();
    let mut seen = HashSet::new();
    for _ in 0..2 {
        for reply in server.connect().pipeline(["LOCK.NEWOWNER"; 100]) {
            let owner = uuid::Uuid::parse_str(&reply.text()).unwrap();
            assert_eq!(owner.get_version_num(), 4);
            assert_eq!(owner.hyphenated().to_string(), reply.text());
            assert!(seen.insert(owner));
        }
        server.restart();
    }
}

#[test]
fn owner_narrows_the_lists_and_not_the_counts() {
    let (server, mut c) = start();
    c.pipeline(["R1", "R2"].map(|owner| format!("LOCK.ACQUIRE k {owner} 90000 SHARED")));
    let _waiters = ["W1", "W2"]
        .map(|owner| block(&server, format!("LOCK.ACQUIRE k {owner} 90000 WAIT 50000")));
    assert_busy(c.call("LOCK.ACQUIRE k kept 90000 WAIT 1"));
    for (owner, holders, waiters) in [
        ("R2", &["R2"][..], &[][..]),
        ("W2", &[], &["W2"]),
        ("kept", &[], &[]),
    ] {
        let info = c.call(["LOCK.INFO", "k", "OWNER", owner]).lock_info();
        assert_eq!((&info.owners()[..], &info.queue()[..]), (holders, waiters));
        assert_eq!((info.holder_count, info.waiter_count), (2, 2));
    }
}
