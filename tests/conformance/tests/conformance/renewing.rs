//! Rule 3: renewal runs wherever the holder runs, and costs little.

use std::fs;

use crate::support::*;

#[test]
fn a_held_lock_outlives_its_lease_and_is_not_renewed_after_its_release() {
    let (_server, mut c, client) = start();
    let token = client.hold(short_lock("k")).tokens[0];
    assert_stays_held(&client, &mut c, "k", token);
    client.release("k").ok();
    // A renewal that was on its way may still arrive.
    let after_release = requests(&mut c) + 1;
    let_pass(SHORT_LEASE);
    assert!(requests(&mut c) <= after_release);
}

#[test]
fn a_wait_for_one_lock_does_not_hold_up_the_renewal_of_another() {
    let (_server, mut c, client) = start();
    occupy(&mut c, "busy");
    let token = client.hold(short_lock("k")).tokens[0];
    let _waits = Vec::from_iter((0..20).map(|_| client.send(wait_for_lock("busy"))));
    assert_stays_held(&client, &mut c, "k", token);
}

#[test]
fn many_grants_are_renewed_on_a_few_connections_and_threads() {
    const GRANTS: i64 = 200;
    const LEASE: i64 = 2 * SHORT_LEASE;
    let (_server, mut c, client) = start();
    let threads = || {
        fs::read_dir(format!("/proc/{}/task", client.pid()))
            .unwrap()
            .count()
    };
    client.hold(lock("first"));
    let threads_before = threads();
    for key in 0..GRANTS {
        client.hold(Acquire {
            lease_ms: Some(LEASE),
            ..lock(&key.to_string())
        });
    }
    let_pass(LEASE + 500);
    assert_eq!(c.call("DBSIZE"), GRANTS + 1);
    assert!(c.info_int("total_connections_received") <= 20);
    assert!(threads() <= threads_before + 20);
}

#[test]
fn the_default_lease_shrinks_to_fit_but_a_chosen_one_is_refused() {
    let (_server, mut c, client) = start_with(&format!("lock.max-lease-ms {SHORT_LEASE}"));
    assert_mentions(&client.call(lock("k")).fails(Refused), "lock.max-lease-ms");
    let token = client
        .hold(Acquire {
            lease_ms: None,
            ..lock("k")
        })
        .tokens[0];
    assert_stays_held(&client, &mut c, "k", token);
}

#[test]
fn without_the_watchdog_only_the_holder_renews() {
    let (_server, mut c, client) = start();
    let unwatched = |key| Acquire {
        watchdog: Some(false),
        ..short_lock(key)
    };
    client.hold(unwatched("left"));
    let first = client.hold(unwatched("renewed"));
    let renewed = client.renew("renewed", LONG).ok();
    assert!(renewed.until_us > first.until_us + LONG / 2 * MS);
    assert!(renewed.until_us <= latest_end(&mut c, "renewed"));
    wait_until("the other has lapsed", || c.call("EXISTS left") == 0);
    assert!(client.status("left").lost && !client.status("renewed").lost);
}
