//! The watchdog, losses and ephemeral grants.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use holdfast_client::Error;
use holdfast_testkit::{PATIENCE, wait_until};

use crate::{SHORT_LEASE, assert_lost, start};

#[test]
fn a_job_that_runs_for_three_leases_keeps_its_lock_with_a_renewal_at_each_third() {
    let (_server, client, mut c) = start();
    let guard = client.lock("k").lease(SHORT_LEASE).acquire().unwrap();
    assert_eq!(guard.wait_for_loss(SHORT_LEASE * 3), None);
    assert_eq!(c.lock_info("k").holders[0].token, guard.token() as i64);
    guard.release().unwrap();
    let renewals = c.info_int("lock_renewals");
    assert!((3..=12).contains(&renewals), "{renewals}");
}

#[test]
fn a_chosen_notice_shrinks_with_the_default_lease() {
    let (_server, client, mut c) = start();
    c.ok("CONFIG SET lock.max-lease-ms 15000");
    let guard = client
        .lock("k")
        .notice(Duration::from_secs(20))
        .acquire()
        .unwrap();
    assert!((4900..=5000).contains(&guard.notice().as_millis()));
}

#[test]
fn a_long_notice_brings_the_renewals_forward() {
    let (_server, client, _) = start();
    let lease = Duration::from_secs(30);
    let lock = client.lock("k").lease(lease).notice(lease / 2);
    let guard = lock.acquire().unwrap();
    let first_end = guard.safe_until();
    wait_until("it is renewed", || guard.safe_until() > first_end);
    assert!(guard.safe_until() - first_end < lease * 3 / 10);
}

#[test]
fn the_watchdog_and_the_loss_handler_end_with_the_release() {
    let (_server, client, mut c) = start();
    let guard = client.lock("k").lease(PATIENCE * 10).acquire().unwrap();
    let (sender, losses) = mpsc::channel();
    guard.on_loss(move |loss| sender.send(loss).unwrap());
    drop(guard);
    assert_eq!(losses.recv(), Err(mpsc::RecvError));
    // A watchdog that lived on would keep the client, and so its connection.
    drop(client);
    wait_until("the client is gone", || {
        c.info_int("connected_clients") == 1
    });
}

#[test]
fn with_the_server_stopped_the_holder_is_told_before_the_lease_is_over() {
    let (server, client, mut c) = start();
    let lock = client.lock("k").lease(Duration::from_secs(10));
    let guard = lock.acquire().unwrap();
    let (sender, losses) = mpsc::channel();
    guard.on_loss(move |loss| sender.send(loss).unwrap());
    server.pause();
    assert_lost(
        losses.recv_timeout(PATIENCE).ok(),
        "not renewed: cannot reach",
    );
    assert!(Instant::now() < guard.safe_until());
    server.resume();
    assert!(c.call(format!("LOCK.CHECK k {}", guard.token())).int() > 0);
    // The renewals that the server now answers do not take the news back.
    assert!(matches!(guard.renew(PATIENCE), Err(Error::Lost(_))));
    assert!(matches!(guard.release(), Err(Error::Lost(_))));
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn without_a_watchdog_the_lease_runs_out() {
    let (_server, client, mut c) = start();
    let lock = client.lock("k").lease(SHORT_LEASE).without_watchdog();
    let guard = lock.acquire().unwrap();
    assert_lost(guard.wait_for_loss(Duration::MAX), "no watchdog");
    assert_eq!(c.info_int("lock_renewals"), 0);
}

#[test]
fn a_delayed_release_sets_the_time_left_up_or_down() {
    let (_server, client, mut c) = start();
    for (key, delay_ms) in [("shorter", 30_000), ("longer", 300_000)] {
        let guard = client.lock(key).acquire().unwrap();
        let delay = Duration::from_millis(delay_ms as u64);
        guard.release_after(delay).unwrap();
        let holder = c.lock_info(key).holders.remove(0);
        assert!((delay_ms - 20_000..=delay_ms).contains(&holder.ttl_ms));
    }
}

#[test]
fn an_ephemeral_grant_has_its_own_connection_and_binds_again_after_losing_it() {
    let (_server, client, mut c) = start();
    let guard = client.lock("k").ephemeral(SHORT_LEASE).acquire().unwrap();
    assert!(guard.safe_until() <= Instant::now() + SHORT_LEASE);
    let _other = client.lock("other").acquire().unwrap();
    let bound_to = c.lock_info("k").holders[0].client_id.unwrap();
    assert_ne!(c.lock_info("other").holders[0].client_id, Some(bound_to));

    assert_eq!(c.call(format!("CLIENT KILL ID {bound_to}")), 1);
    assert_eq!(guard.wait_for_loss(SHORT_LEASE * 2), None);
    let holder = c.lock_info("k").holders.remove(0);
    assert!(holder.ephemeral);
    assert_eq!((holder.token as u64, holder.holds), (guard.token(), 1));
}

#[test]
fn an_ephemeral_grant_with_no_linger_ends_with_its_connection() {
    let (_server, client, mut c) = start();
    let lock = client.lock("k").lease(SHORT_LEASE);
    let guard = lock.ephemeral(Duration::ZERO).acquire().unwrap();
    let first_end = guard.safe_until();
    wait_until("it is renewed", || guard.safe_until() > first_end);
    c.call("CLIENT KILL TYPE normal");
    assert_lost(guard.wait_for_loss(PATIENCE), "NOTHELD");
}
