//! Renewal in the background, and by hand.

use crate::support::*;

#[test]
fn a_held_lock_outlives_its_lease_and_a_released_one_is_left_alone() {
    let (_server, mut c, client) = start();
    client.hold(short(lock("released-key")));
    client.release("released-key").ok();
    let token = client.hold(short(lock("k"))).tokens[0];
    let_pass(SHORT_LEASE + 200);
    assert_eq!(held(&mut c, "k"), [token]);
    let status = client.status("k");
    assert!(!status.lost && status.until_us > status.at_us, "{status:?}");
    assert_eq!(c.call("DBSIZE"), 1);
    assert!(!client.log().contains("released-key"), "it was not lost");
}

#[test]
fn the_default_lease_shrinks_to_fit_but_a_chosen_one_is_refused() {
    let (_server, mut c, client) = start_with(&format!("lock.max-lease-ms {SHORT_LEASE}"));
    assert_mentions(&client.call(lock("k")).fails(Refused), "lock.max-lease-ms");
    let grant = client.hold(but(lock("k"), |it| it.lease_ms = None));
    assert!(grant.until_us <= latest_end(&mut c, "k"));
    client.await_renewal("k");
    assert!(client.status("k").until_us <= latest_end(&mut c, "k"));
}

#[test]
fn without_the_watchdog_only_the_holder_renews() {
    let (_server, mut c, client) = start();
    client.hold(unwatched(short(lock("left"))));
    let first = client.hold(unwatched(short(lock("renewed"))));
    let renewed = client.renew("renewed", LONG).ok();
    assert!(renewed.until_us > first.until_us + LONG / 2 * MS);
    assert!(renewed.until_us <= latest_end(&mut c, "renewed"));
    wait_until("the other has lapsed", || c.call("EXISTS left") == 0);
    assert!(client.status("left").lost && !client.status("renewed").lost);
}
