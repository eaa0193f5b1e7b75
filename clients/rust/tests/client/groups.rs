//! A primary whose two replicas stop confirming.

use std::thread;
use std::time::Duration;

use holdfast_client::Client;
use holdfast_testkit::{Server, start_group, wait_until};

use crate::patient_client;

const LEASE: Duration = Duration::from_secs(60);

#[test]
fn an_acquire_and_a_renewal_are_resent_until_the_replicas_answer_again() {
    let group = start_group(&Server::builder(), 3);
    let (client, mut c) = (patient_client(&group[0].url()), group[0].connect());
    let bound = client.lock("held").ephemeral(Duration::ZERO);
    let held = bound.acquire().unwrap();
    group[1..].iter().for_each(Server::pause);
    thread::scope(|scope| {
        let acquire = scope.spawn(|| client.lock("k").try_acquire());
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
    let group = start_group(&Server::builder(), 3);
    let mut c = group[0].connect();
    // The server leaves an unconfirmed re-entry in place, as it does a grant that was resent.
    c.call("LOCK.ACQUIRE k me 60000").grant();
    group[1..].iter().for_each(Server::pause);
    let client = Client::open(group[0].url()).unwrap();
    let lock = client.timeout(Duration::from_secs(3)).lock("k").owner("me");
    let error = lock.try_acquire().unwrap_err();
    assert!(error.to_string().contains("NOQUORUM"), "{error}");
    assert_eq!(c.info_int("lock_releases"), 1);
}
