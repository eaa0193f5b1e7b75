//! Releases raced against waits, timeouts, cancellations and disconnects.

use std::thread;
use std::time::Duration;

use rand::prelude::*;
use serial_test::serial;

use crate::support::*;

/// Runs one wait for k to one of its possible ends, and leaves the owner holding nothing.
fn contend(server: &Server, c: &mut Connection, rng: &mut StdRng, owner: &str) {
    let acquire = |wait: u32| format!("LOCK.ACQUIRE k {owner} 900000 WAIT {wait}");
    let release = format!("LOCK.RELEASE k {owner}");
    match rng.random_range(0..5) {
        0 => {
            c.call(acquire(50000)).grant();
            assert_eq!(c.call(release), 0);
        }
        1 => {
            if !c.call(acquire(rng.random_range(1..3))).is_nil() {
                assert_eq!(c.call(release), 0);
            }
        }
        2 => {
            let mut waiter = server.connect();
            waiter.send(acquire(50000));
            wait_until("the wait or its grant is released", || {
                c.call(&release) == 0
            });
            assert_eq!(waiter.receive().error_code(), None);
            assert_eq!(waiter.call("PING"), "PONG");
        }
        3 => server.connect().send(acquire(50000) + " EPHEMERAL 0"),
        _ => assert_eq!(
            c.call(format!("LOCK.ACQUIRE k {owner} 1 WAIT 50000"))
                .grant()
                .holds,
            1
        ),
    }
    // A second reply to any wait would arrive in place of this one.
    assert_eq!(c.call(["ECHO", owner]), owner);
}

#[test]
#[serial(busy)]
fn no_wake_up_is_lost_and_each_wait_gets_one_reply() {
    let (server, mut c) = start();
    let replica = server.start_replica();
    thread::scope(|scope| {
        for seed in 0..8 {
            let server = &server;
            scope.spawn(move || {
                let (mut c, mut rng) = (server.connect(), StdRng::seed_from_u64(seed));
                for round in 0..150 {
                    contend(server, &mut c, &mut rng, &format!("{seed}-{round}"));
                }
            });
        }
    });
    wait_until("nothing is left", || {
        // The replica's own call is blocked nearly all the time.
        let is_waiter = |it: &str| it.contains(" flags=b ") && !it.contains(" cmd=lock.follow ");
        c.call("DBSIZE") == 0
            && !c.call("CLIENT LIST").text().lines().any(is_waiter)
            && ["lock_waiters", "lock_tracked_keys"]
                .iter()
                .all(|gauge| c.info_int(gauge) == 0)
    });
    replica.wait_for_sync_with(&server);
    assert_eq!(replica.connect().call("DBSIZE"), 0);
    assert_eq!(floor(&mut replica.connect()), floor(&mut c));
    assert_eq!(c.info_int("lock_panics"), 0);
}

#[test]
#[serial(busy)]
fn the_lock_is_never_free_while_somebody_waits() {
    let (server, _) = start();
    thread::scope(|scope| {
        for client in 0..8 {
            let mut c = server.connect();
            scope.spawn(move || {
                for round in 0..200 {
                    let wait = [1, 50000][round % 2];
                    let replies = c.pipeline([
                        format!("LOCK.ACQUIRE k {client} 900000 WAIT {wait}"),
                        format!("LOCK.RELEASE k {client}"),
                        "LOCK.INFO k".to_owned(),
                    ]);
                    assert!(wait == 1 || replies[0].grant().holds == 1);
                    let info = replies[2].lock_info();
                    assert!(info.holder_count == 1 || info.waiter_count == 0, "{info:?}");
                }
            });
        }
    });
}

#[test]
#[serial(busy)]
fn a_wait_whose_timeout_races_the_release_holds_the_lock_exactly_when_it_was_told_so() {
    let (server, mut c) = start();
    let mut b = server.connect();
    for round in 0..200 {
        c.call("LOCK.ACQUIRE k A 90000").grant();
        b.send("LOCK.ACQUIRE k B 90000 WAIT 2");
        thread::sleep(Duration::from_micros(round * 20));
        assert_eq!(c.call("LOCK.RELEASE k A"), 0);
        let told = !b.receive().is_nil();
        assert_eq!(
            c.call("LOCK.BREAK k OWNER B").items().len(),
            usize::from(told)
        );
    }
}
