//! Futures that are dropped. The conformance suite covers the rest of the tokio client.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use holdfast_client::tokio::Client;
use holdfast_client::{Error, host_label};
use holdfast_testkit::{Connection, PATIENCE, Server, wait_until};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::{SHORT_LEASE, assert_lost};

/// Runs a test on a runtime with one thread.
fn with_client(test: impl AsyncFnOnce(Client, Connection)) {
    let server = Server::start();
    let client = Client::open(server.url()).unwrap().timeout(PATIENCE);
    runtime().block_on(test(client, server.connect()));
}

fn runtime() -> Runtime {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap()
}

async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let give_up_at = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < give_up_at, "timed out until {what}");
        sleep(Duration::from_millis(2)).await;
    }
}

/// Polls a future `polls` times, with the runtime's other tasks in between, and drops it.
async fn drop_after(polls: usize, future: impl Future) -> bool {
    let mut future = pin!(future);
    for _ in 0..polls {
        if poll_fn(|context| Poll::Ready(future.as_mut().poll(context).is_ready())).await {
            return true;
        }
        sleep(Duration::from_millis(1)).await;
    }
    false
}

#[test]
fn an_acquire_that_is_dropped_at_any_await_leaves_nothing() {
    with_client(async |client, mut c| {
        // With one owner, each acquire first waits for the withdrawal of the one before.
        let lock = client.lock_all(["a", "b"]).owner("me").lease(PATIENCE * 10);
        for polls in 0.. {
            let finished = drop_after(polls, lock.acquire()).await;
            let guard = lock.acquire().await.unwrap();
            guard.release().await.unwrap();
            drop_after(polls, client.lock("k").lease(PATIENCE * 10).acquire()).await;
            until("all is released", || c.call("DBSIZE") == 0).await;
            if finished {
                assert!(polls > 1);
                break;
            }
        }
    });
}

#[test]
fn a_dropped_wait_leaves_the_queue_and_its_turn() {
    with_client(async |client, mut c| {
        c.call("LOCK.ACQUIRE k A 600000").grant();
        let wait = |_| {
            let lock = client.lock("k");
            tokio::spawn(async move { lock.acquire_unbounded().await })
        };
        let mut waits = Vec::from_iter((0..20).map(wait));
        until("eight wait", || c.info_int("lock_waiters") == 8).await;
        let last = waits.pop().unwrap();
        waits.iter().for_each(|wait| wait.abort());
        c.call("LOCK.RELEASE k A");
        let guard = timeout(PATIENCE, last).await.unwrap().unwrap().unwrap();
        assert!(guard.owner().starts_with(host_label().as_bytes()));
        guard.release().await.unwrap();
        assert_eq!(c.call("DBSIZE"), 0);
    });
}

#[test]
fn a_dropped_re_entry_renewal_or_release_costs_the_holder_nothing() {
    with_client(async |client, mut c| {
        let lock = client
            .lock("k")
            .lease(PATIENCE * 10)
            .ephemeral(Duration::ZERO);
        for polls in 0..4 {
            let guard = lock.acquire_within(PATIENCE).await.unwrap();
            drop_after(polls, guard.reenter()).await;
            drop_after(polls, guard.renew(PATIENCE)).await;
            guard.renew(PATIENCE).await.unwrap();
            until("it has one hold", || c.lock_info("k").holders[0].holds == 1).await;
            drop_after(polls, guard.release()).await;
        }
        until("it is released", || {
            c.info_int("lock_releases") >= 4 && c.call("DBSIZE") == 0
        })
        .await;
    });
}

#[test]
fn a_guard_can_be_dropped_outside_the_runtime() {
    with_client(async |client, mut c| {
        let guard = client
            .lock("k")
            .lease(PATIENCE * 10)
            .acquire()
            .await
            .unwrap();
        thread::spawn(|| drop(guard)).join().unwrap();
        until("it is released", || c.call("DBSIZE") == 0).await;
    });
}

#[test]
fn a_guard_that_is_dropped_as_its_runtime_ends_is_released() {
    let server = Server::start();
    // Its release has not begun, or is under way.
    for yields in 0..4 {
        let client = Client::open(server.url()).unwrap().timeout(PATIENCE);
        runtime().block_on(async {
            drop(client.lock_all(["a", "b"]).acquire().await.unwrap());
            for _ in 0..yields {
                tokio::task::yield_now().await;
            }
        });
        assert_eq!(server.connect().call("DBSIZE"), 0);
    }
}

#[test]
fn a_crowd_that_gives_up_on_a_stopped_server_and_exits_leaves_no_holder() {
    // No new connection gets past the login.
    let server = Server::builder().config("user app on >pw ~* +@all").start();
    server.wait_until_no_longer_new();
    let client = Client::open(format!("redis://app:pw@{}", server.address())).unwrap();
    let crowd = |client: Client| {
        let take = |key: u32| {
            let lock = client.lock(key.to_string()).lease(PATIENCE * 10);
            async move { lock.acquire_within(SHORT_LEASE).await?.release().await }
        };
        JoinSet::from_iter((0..200).map(take)).join_all()
    };
    runtime().block_on(async {
        // So that there are connections on which acquires reach the stopped server.
        let outcomes = crowd(client.clone().timeout(PATIENCE)).await;
        outcomes.into_iter().for_each(Result::unwrap);
        server.pause();
        let outcomes = crowd(client.timeout(Duration::from_secs(1))).await;
        assert!((outcomes.iter()).all(|it| matches!(it, Err(Error::Unreachable { .. }))));
    });
    server.resume();
    let mut c = server.connect();
    wait_until("the server has read all that was sent", || {
        c.info_int("connected_clients") == 1
    });
    assert!(c.info_int("lock_grants") > 200);
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn lost_can_be_raced_again_and_again_and_ends_only_with_a_loss() {
    with_client(async |client, mut c| {
        let guard = client.lock("k").lease(SHORT_LEASE).acquire().await.unwrap();
        for _ in 0..4 {
            assert!(timeout(SHORT_LEASE / 3, guard.lost()).await.is_err());
        }
        c.call("LOCK.BREAK k ALL");
        assert_lost(timeout(PATIENCE, guard.lost()).await.ok(), "NOTHELD");
    });
}
