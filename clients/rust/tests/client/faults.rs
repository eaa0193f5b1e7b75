//! Lost replies and broken connections.

use std::thread;
use std::time::Duration;

use holdfast_client::{Client, Error};
use holdfast_testkit::{PATIENCE, Proxy, Server, wait_until};

use crate::{patient_client, start};

#[test]
fn with_replies_dropped_nested_locks_never_count_twice_free_early_or_leak() {
    let server = Server::start();
    let proxy = Proxy::start(server.port());
    let client = patient_client(&proxy.url());
    proxy.drop_replies(0.2);
    let work = |keys: &[&str]| {
        let mut c = server.connect();
        for _ in 0..25 {
            let mut guards = vec![client.lock_all(keys).acquire_unbounded().unwrap()];
            let token = guards[0].token() as i64;
            let mut assert_holds = |count: usize| {
                let holder = c.lock_info("a").holders.remove(0);
                assert_eq!((holder.token, holder.holds), (token, count as i64));
            };
            while guards.len() < 3 {
                assert_holds(guards.len());
                guards.push(guards[0].reenter().unwrap());
            }
            while let Some(guard) = guards.pop() {
                assert_holds(guards.len() + 1);
                guard.release().unwrap();
            }
        }
    };
    thread::scope(|scope| {
        for keys in [&["a"][..], &["a"], &["a", "b"], &["a", "c"]] {
            scope.spawn(move || work(keys));
        }
    });
    assert!(proxy.replies_dropped() > 50);
    assert_eq!(server.connect().call("DBSIZE"), 0);
}

#[test]
fn a_wait_of_twenty_seconds_keeps_its_place_through_broken_connections() {
    let (server, client, mut c) = start();
    let holder = client.lock("k").acquire().unwrap();
    let lock = Client::open(server.url()).unwrap().lock("k").owner("first");
    let waiter = thread::spawn(move || lock.acquire_unbounded().unwrap());
    c.wait_for_waiters("k", 1);
    let mut behind = server.connect();
    behind.send("LOCK.ACQUIRE k second 60000 WAIT 600000");
    for _ in 0..2 {
        assert_eq!(holder.wait_for_loss(Duration::from_secs(10)), None);
        let id = c.lock_info("k").waiters[0].client_id.unwrap();
        assert_eq!(c.call(format!("CLIENT KILL ID {id}")), 1);
        c.wait_for_waiters("k", 2);
        assert_eq!(c.lock_info("k").queue(), ["first", "second"]);
    }
    drop(holder);
    let _guard = waiter.join().unwrap();
    assert_eq!(c.lock_info("k").owners(), ["first"]);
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
fn a_guard_whose_release_cannot_be_delivered_stops_renewing() {
    let server = Server::start();
    let proxy = Proxy::start(server.port());
    let lock = Client::open(proxy.url()).unwrap().lock("k");
    let guard = lock.lease(Duration::from_secs(8)).acquire().unwrap();
    proxy.cut();
    assert!(matches!(guard.release(), Err(Error::Unreachable { .. })));
    proxy.heal();
    let mut c = server.connect();
    wait_until("the lease has ended", || c.call("EXISTS k") == 0);
}
