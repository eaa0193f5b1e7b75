//! Locks on a server with `maxmemory`.

use crate::support::*;

const EVICTING: &str = "maxmemory 1gb maxmemory-policy volatile-lru";

#[test]
fn a_server_that_may_evict_makes_no_new_grant_but_serves_its_holders() {
    let (_server, mut c) = start();
    let scopes = ["volatile", "allkeys"];
    let policies = scopes
        .iter()
        .flat_map(|s| ["lru", "lfu", "random"].map(|p| format!("{s}-{p}")));
    for policy in policies.chain(["volatile-ttl".to_owned()]) {
        c.ok(format!("CONFIG SET maxmemory 0 maxmemory-policy {policy}"));
        c.call("LOCK.ACQUIRE held A 90000").grant();
        c.ok("CONFIG SET maxmemory 1gb");
        for new in [
            "ACQUIRE k A 90000",
            "ACQUIRE k A 90000 SHARED WAIT 50000",
            "MACQUIRE 2 held k A 90000",
        ] {
            let text = c.call(format!("LOCK.{new}")).expect_error("MISCONF");
            assert_mentions(&text, "noeviction");
            assert_mentions(&text, "lock.allow-eviction");
        }
        assert_eq!(c.call("LOCK.ACQUIRE held A 90000").grant().holds, 2);
        assert_eq!(c.call("LOCK.RENEW held A 200000"), 200_000);
        assert_eq!(c.call("LOCK.RELEASE held A HOLDS 0"), 0);
        assert_eq!(c.call("DBSIZE"), 0);
    }
}

#[test]
fn both_cures_work() {
    for cure in ["maxmemory-policy noeviction", "lock.allow-eviction yes"] {
        let (_server, mut c) = start();
        c.ok(format!("CONFIG SET {EVICTING}"));
        c.ok(format!("CONFIG SET {cure}"));
        c.call("LOCK.ACQUIRE k A 90000").grant();
    }
}

#[test]
fn a_waiter_is_not_handed_a_lock_that_could_be_evicted() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    c.ok(format!("CONFIG SET {EVICTING}"));
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().expect_error("MISCONF");
    assert_free(&mut c, "k");
}

#[test]
fn an_allowed_eviction_hands_the_lock_over() {
    let (server, mut c) = start_with("lock.allow-eviction yes\nmaxmemory-policy volatile-ttl");
    c.call("LOCK.ACQUIRE k A 900000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    c.ok("CONFIG SET maxmemory 1");
    wait_until("the lock is evicted", || c.info_int("evicted_keys") > 0);
    c.ok("CONFIG SET maxmemory 0");
    b.receive().grant();
}

#[test]
fn holders_renew_and_release_when_memory_is_full() {
    let (_server, mut c) = start();
    c.call("LOCK.MACQUIRE 2 j k A 90000").grants();
    c.ok("CONFIG SET maxmemory 1");
    c.call("LOCK.ACQUIRE new A 90000").expect_error("OOM");
    c.call("LOCK.MACQUIRE 1 new A 90000").expect_error("OOM");
    assert_eq!(c.call("LOCK.RENEW k A 200000"), 200_000);
    c.ok("LOCK.DOWNGRADE k A");
    assert_lock(&mut c, "k", &["A"], &[]);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_eq!(c.call("LOCK.BREAK j ALL").items().len(), 1);
}

#[test]
fn a_close_still_frees_an_ephemeral_lock_when_memory_is_full() {
    let (server, mut c) = start();
    let a = hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 0");
    c.ok("CONFIG SET maxmemory 1");
    drop(a);
    wait_until("the key is gone", || c.call("DBSIZE") == 0);
}
