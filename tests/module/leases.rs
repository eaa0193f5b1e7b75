//! Taking, renewing, releasing and losing an exclusive lock.

use crate::support::*;

#[test]
fn a_lock_has_one_holder_until_it_is_released() {
    let (_server, mut c) = start();
    let grant = c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!((grant.holds, grant.ttl_ms, grant.waited_ms), (1, 90000, 0));
    assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_free(&mut c, "k");
    c.call("LOCK.ACQUIRE k B 90000").grant();
}

#[test]
fn only_the_holder_renews_releases_or_downgrades() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE taken A 90000").grant();
    let before = digest(&mut c);
    // Owners are bytes, so neither a prefix nor another letter case is the holder.
    for owner in ["B", "a", "AA"] {
        for (command, rest) in [("RENEW", "900000"), ("RELEASE", ""), ("DOWNGRADE", "")] {
            let mut refusal = |key| {
                c.call(format!("LOCK.{command} {key} {owner} {rest}"))
                    .expect_error("NOTHELD")
            };
            assert_mentions(&refusal("taken"), "another");
            assert_mentions(&refusal("unused"), "free");
        }
    }
    assert_eq!(digest(&mut c), before);
}

#[test]
fn a_holder_is_an_owner_and_not_a_connection() {
    let (server, mut c) = start();
    close(&server, hold(&server, "LOCK.ACQUIRE k A 90000"));
    assert_eq!(c.call("LOCK.RENEW k A 200000"), 200_000);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
}

#[test]
fn the_deadline_is_the_time_of_the_grant_plus_the_lease() {
    let (_server, mut c) = start();
    for lease in [90000, MAX_MS] {
        let before = now_ms(&mut c);
        assert_eq!(
            c.call(format!("LOCK.ACQUIRE k A {lease}")).grant().ttl_ms,
            lease
        );
        let after = now_ms(&mut c);
        assert!((before..=after).contains(&(deadline(&mut c, "k") - lease)));
    }
}

#[test]
fn a_heartbeat_that_outlives_its_holder_takes_nothing() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    c.call("LOCK.RENEW k A 90000").expect_error("NOTHELD");
    assert_free(&mut c, "k");
}

#[test]
fn a_lapsed_grant_is_gone_even_when_nobody_else_came() {
    let (_server, mut c) = start();
    c.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    for late in [
        "LOCK.RENEW k A 90000",
        "LOCK.RELEASE k A",
        "LOCK.DOWNGRADE k A",
    ] {
        lapsed_grant(&mut c, "k", "A", "");
        c.call(late).expect_error("NOTHELD");
        assert_free(&mut c, "k");
    }
}

#[test]
fn an_acquire_after_a_lapse_is_a_new_grant() {
    let (_server, mut c) = start();
    let old = lapsed_grant(&mut c, "k", "A", "");
    let new = c.call("LOCK.ACQUIRE k A 90000").grant();
    assert!(new.token > old);
    assert_eq!(new.holds, 1);
}

#[test]
fn a_late_release_leaves_the_next_holder_alone() {
    let (_server, mut c) = start();
    lapsed_grant(&mut c, "k", "A", "");
    c.call("LOCK.ACQUIRE k B 90000").grant();
    c.call("LOCK.RELEASE k A").expect_error("NOTHELD");
    assert_lock(&mut c, "k", &["B"], &[]);
}

#[test]
fn one_of_fifty_takes_over_a_lapsed_lock_and_the_losers_leave_its_deadline_alone() {
    let (server, mut c) = start();
    let mut racers: Vec<_> = (0..50).map(|_| server.connect()).collect();
    lapsed_grant(&mut c, "k", "A", "");
    for (n, racer) in racers.iter_mut().enumerate() {
        racer.send(format!("LOCK.ACQUIRE k racer{n} {}", (n + 1) * 100_000));
    }
    let replies = racers.iter_mut().map(Connection::receive);
    let winners: Vec<_> = replies.filter(|reply| !reply.is_nil()).collect();
    assert_eq!(winners.len(), 1);
    let (grant, holder) = (winners[0].grant(), &c.lock_info("k").holders[0]);
    assert_eq!(holder.token, grant.token);
    assert_fresh(holder.ttl_ms, grant.ttl_ms);
}

#[test]
fn a_short_inner_lease_or_renewal_does_not_cut_the_outer_one() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let promised = deadline(&mut c, "k");
    assert_fresh(c.call("LOCK.ACQUIRE k A 10").grant().ttl_ms, 90000);
    assert_fresh(c.call("LOCK.RENEW k A 10").int(), 90000);
    let_pass(&mut c, 30);
    assert_eq!(deadline(&mut c, "k"), promised);
    assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
}

#[test]
fn a_renewal_or_reentry_counts_milliseconds_from_now() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("LOCK.RENEW k A 300000"), 300_000);
    assert_fresh(c.call("PTTL k").int() - 1, 300_000);
    assert_eq!(c.call("LOCK.ACQUIRE k A 500000").grant().ttl_ms, 500_000);
    assert_fresh(c.call("PTTL k").int() - 1, 500_000);
}

#[test]
fn releasing_an_inner_hold_keeps_the_deadline() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    c.call("LOCK.ACQUIRE k A 200000").grant();
    let promised = deadline(&mut c, "k");
    assert_eq!(c.call("LOCK.RELEASE k A"), 1);
    assert_eq!(deadline(&mut c, "k"), promised);
}

#[test]
fn the_server_collects_an_abandoned_lock() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE one A 20").grant();
    c.call("LOCK.ACQUIRE many R1 20 SHARED").grant();
    c.call("LOCK.ACQUIRE many R2 40 SHARED").grant();
    wait_until("both keys are gone", || c.call("DBSIZE") == 0);
    wait_until("nothing is tracked", || {
        c.info_int("lock_tracked_keys") == 0
    });
}

#[test]
fn a_lease_lapses_inside_a_transaction_although_key_expiry_is_frozen() {
    let (_server, mut c) = start();
    let replies = c.transaction([
        "LOCK.ACQUIRE k A 10",
        "DEBUG SLEEP 0.03",
        "LOCK.RENEW k A 90000",
        "LOCK.ACQUIRE k B 90000",
    ]);
    replies.items()[2].expect_error("NOTHELD");
    replies.items()[3].grant();
    assert_lock(&mut c, "k", &["B"], &[]);
}

#[test]
fn orfail_turns_every_nil_into_an_error_that_says_why() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000 ORFAIL").grant();
    for acquire in ["LOCK.ACQUIRE k B 90000", "LOCK.MACQUIRE 2 j k C 90000"] {
        let text = c.call(format!("{acquire} ORFAIL")).expect_error("LOCKED");
        assert_fresh(
            text.split(' ').find_map(|word| word.parse().ok()).unwrap(),
            90000,
        );
        let text = c
            .call(format!("{acquire} ORFAIL WAIT 5"))
            .expect_error("LOCKED");
        assert_mentions(&text, "wait of");
    }
    c.transaction(["LOCK.ACQUIRE k F 90000 WAIT 50000 ORFAIL"])
        .items()[0]
        .expect_error("LOCKED");
    let mut cancelled = block(&server, "LOCK.ACQUIRE k G 90000 WAIT 50000 ORFAIL");
    assert_eq!(c.call("LOCK.RELEASE k G"), 0);
    cancelled.receive().expect_error("LOCKED");
}

#[test]
fn clamp_gives_the_longest_lease_that_the_server_allows_at_the_grant() {
    let (server, mut c) = start();
    c.ok("CONFIG SET lock.max-lease-ms 80000");
    assert_eq!(
        c.call("LOCK.ACQUIRE k A 70000 CLAMP").grant().ttl_ms,
        70_000
    );
    assert_eq!(
        c.call("LOCK.ACQUIRE k A 90000 CLAMP HOLDS 1")
            .grant()
            .ttl_ms,
        80_000
    );
    assert_eq!(c.call("LOCK.RENEW k A 90000 clamp"), 80_000);
    let mut b = block(&server, "LOCK.MACQUIRE 1 k B 90000 CLAMP WAIT 50000");
    c.ok("CONFIG SET lock.max-lease-ms 60000");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_eq!(b.receive().grants()[0].ttl_ms, 60_000);
}
