//! Lost replies and broken connections.

use std::time::Duration;

use holdfast_client::{Client, Error};
use holdfast_testkit::{PATIENCE, Proxy, Server, wait_until};

use crate::patient_client;

/// The process may exit at once, or be unable to log in again.
#[test]
fn an_acquire_that_a_stopped_server_runs_late_is_undone_on_its_own_connection() {
    let server = Server::builder()
        .config("user app on >old ~* +@all")
        .start();
    let mut c = server.connect();
    let client = Client::open(format!("redis://app:old@{}", server.address())).unwrap();
    drop(client.lock("k").acquire().unwrap());
    c.ok("ACL SETUSER app resetpass >new");
    server.pause();
    let lock = client.timeout(Duration::from_secs(1)).lock_all(["k", "l"]);
    let outcome = lock.lease(PATIENCE * 10).try_acquire();
    assert!(matches!(outcome, Err(Error::Unreachable { .. })));
    server.resume();
    wait_until("it was granted and released", || {
        c.info_int("lock_grants") == 3 && c.call("DBSIZE") == 0
    });
}

/// Each connection with an unanswered acquire stays open, so a crowd would use up the process's files.
#[test]
fn no_acquire_is_sent_on_a_connection_that_a_stopped_server_has_never_answered() {
    let server = Server::start();
    let client = Client::open(server.url()).unwrap();
    drop(client.lock("k").acquire().unwrap());
    server.pause();
    // The first gets the connection that is open.
    let lock = client.timeout(Duration::from_millis(200)).lock("k");
    for _ in 0..3 {
        assert!(matches!(lock.try_acquire(), Err(Error::Unreachable { .. })));
    }
    server.resume();
    let mut c = server.connect();
    // By the second reply, the server has run what had reached it on other connections.
    for _ in 0..2 {
        assert_eq!(c.call("PING"), "PONG");
    }
    let acquires = c.info_field("cmdstat_lock.acquire").unwrap();
    assert!(acquires.starts_with("calls=2,"), "{acquires}");
}

#[test]
fn a_named_owner_is_not_barred_for_a_connection_that_closed() {
    let server = Server::start();
    let proxy = Proxy::start(server.port());
    let lock = patient_client(&proxy.url()).lock("named-key").owner("me");
    proxy.lose_reply_to("named-key", holdfast_testkit::Loss::Closed);
    for _ in 0..2 {
        lock.acquire().unwrap().release().unwrap();
    }
    assert_eq!(proxy.replies_dropped(), 1);
}

#[test]
fn a_holder_rides_out_a_restart() {
    let mut server = Server::start();
    let guard = patient_client(&server.url()).lock("k").acquire().unwrap();
    server.restart();
    guard.renew(PATIENCE).unwrap();
    guard.release().unwrap();
    assert_eq!(server.connect().call("DBSIZE"), 0);
}

#[test]
fn a_release_that_cannot_be_delivered_fails_and_goes_on_in_the_background() {
    let server = Server::start();
    let proxy = Proxy::start(server.port());
    let client = Client::open(proxy.url())
        .unwrap()
        .timeout(Duration::from_secs(1));
    let guard = client.lock("k").lease(PATIENCE * 10).acquire().unwrap();
    proxy.cut();
    assert!(matches!(guard.release(), Err(Error::Unreachable { .. })));
    proxy.heal();
    let mut c = server.connect();
    wait_until("it is released", || c.call("EXISTS k") == 0);
}
