//! Majority mode, on three nodes.

use std::thread;
use std::time::Duration;

use holdfast_client::{Client, Error};
use holdfast_testkit::{Server, majority_group, wait_until};

use crate::patient_client;

const LEASE: Duration = Duration::from_secs(8);

fn start() -> Vec<Server> {
    let settings = "quorum-nodes 3 max-lease-ms 8000 quorum-timeout-ms 500 grace-ms 8500";
    majority_group(&Server::builder().module_args(settings), 3)
}

#[test]
fn several_keys_are_renewed_and_re_entered_with_and_without_wait() {
    let group = start();
    let (client, mut c) = (patient_client(&group[0].url()), group[0].connect());
    for replicas in [0, 2] {
        let lock = client.lock_all(["j", "k"]).lease(LEASE).confirm(replicas);
        let guard = lock.acquire().unwrap();
        guard.renew(LEASE).unwrap();
        let inner = guard.reenter().unwrap();
        assert_eq!(c.lock_info("k").holders[0].holds, 2);
        inner.release().unwrap();
        guard.release().unwrap();
        assert_eq!(c.call("DBSIZE"), 0);
    }

    // A majority has this grant, but WAIT still counts for itself.
    group[2].pause();
    let hasty = client.timeout(Duration::from_secs(3));
    let outcome = hasty.lock("k").lease(LEASE).confirm(2).try_acquire();
    assert!(
        matches!(outcome, Err(Error::Unconfirmed { .. })),
        "{outcome:?}"
    );
    assert_eq!(c.call("DBSIZE"), 0);
}

/// Their renewals are more than a server reads at once.
#[test]
fn a_hundred_long_keys_are_renewed() {
    let group = start();
    let keys = (0..100).map(|key| format!("key:{key:0400}"));
    let lock = patient_client(&group[0].url()).lock_all(keys).lease(LEASE);
    let guard = lock.acquire().unwrap();
    guard.renew(LEASE).unwrap();
    assert!(group[0].connect().info_int("lock_renewals") >= 100);
    guard.release().unwrap();
}

#[test]
fn an_acquire_and_a_renewal_are_resent_until_the_replicas_answer_again() {
    let group = start();
    let (client, mut c) = (patient_client(&group[0].url()), group[0].connect());
    let bound = client.lock("held").lease(LEASE).ephemeral(Duration::ZERO);
    let held = bound.acquire().unwrap();
    group[1..].iter().for_each(Server::pause);
    thread::scope(|scope| {
        let acquire = scope.spawn(|| client.lock("k").lease(LEASE).try_acquire());
        let renewal = scope.spawn(|| held.renew(LEASE));
        wait_until("both errors were sent", || {
            c.info_int("lock_unconfirmed_errors") > 0 && c.info_int("lock_noquorum_errors") > 2
        });
        group[1].resume();
        renewal.join().unwrap().unwrap();
        let guard = acquire.join().unwrap().unwrap().unwrap();
        let holder = &c.lock_info("k").holders[0];
        assert_eq!((holder.token as u64, holder.holds), (guard.token(), 1));
    });
    // With no linger, it would have ended if its connection had been closed.
    held.release().unwrap();
}

#[test]
fn an_acquire_that_gives_up_after_unconfirmed_releases_and_names_the_cause() {
    let group = start();
    let mut c = group[0].connect();
    // The server leaves an unconfirmed re-entry in place, as it does a grant that was resent.
    c.call("LOCK.ACQUIRE k me 8000").grant();
    group[1..].iter().for_each(Server::pause);
    let client = Client::open(group[0].url()).unwrap();
    let lock = client.timeout(Duration::from_secs(3)).lock("k").owner("me");
    let error = lock.lease(LEASE).try_acquire().unwrap_err();
    assert!(error.to_string().contains("NOQUORUM"), "{error}");
    assert_eq!(c.info_int("lock_releases"), 1);
}
