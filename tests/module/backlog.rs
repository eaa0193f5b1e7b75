//! Clean-up keeps pace with what causes it, and never goes ahead of a waiter.

use std::thread;

use serial_test::serial;

use crate::support::*;

const CROWD: i64 = 100_000;

/// A connection that has made `CROWD` requests, each with its number in place of the `#`.
fn hold_a_crowd(server: &Server, request: &str) -> Connection {
    let mut holder = server.connect();
    for thousand in 0..CROWD / 1000 {
        let numbered = |n| request.replace('#', &format!("{thousand}-{n}"));
        for reply in holder.pipeline((0..1000).map(numbered)) {
            reply.grant();
        }
    }
    holder
}

/// Receives a waiter's grant, and returns how many keys the engine was tracking at that moment.
fn tracked_at_grant(waiter: &mut Connection) -> i64 {
    waiter.receive().grant();
    let info = waiter.receive().text();
    let mut lines = info.lines();
    let tracked = lines.find_map(|line| line.strip_prefix("lock_tracked_keys:"));
    tracked.unwrap().parse().unwrap()
}

fn wait_and_then_ask_for_info(server: &Server, request: &str) -> Connection {
    let mut waiter = block(server, request);
    waiter.send("INFO lock");
    waiter
}

#[test]
#[serial(busy)]
fn short_locks_that_arrive_in_pipelines_are_forgotten_as_fast() {
    const CONNECTIONS: usize = 20;
    const IN_FLIGHT: usize = 200;
    for requests in [
        &["LOCK.ACQUIRE # A 1 EPHEMERAL 0"][..],
        &["LOCK.ACQUIRE # A 2 SHARED", "LOCK.ACQUIRE # B 2 SHARED"],
    ] {
        let (server, _) = start();
        let flood = |number| {
            let mut c = server.connect();
            let mut most_tracked = 0;
            for round in 0..30 {
                let keys = (0..IN_FLIGHT).map(|n| format!("{number}-{round}-{n}"));
                c.pipeline(
                    keys.flat_map(|key| requests.iter().map(move |it| it.replace('#', &key))),
                );
                most_tracked = most_tracked.max(c.info_int("lock_tracked_keys"));
            }
            most_tracked as usize
        };
        let most_tracked = thread::scope(|scope| {
            let floods = Vec::from_iter((0..CONNECTIONS).map(|n| scope.spawn(move || flood(n))));
            floods.into_iter().map(|it| it.join().unwrap()).max()
        });
        let bound = 4 * CONNECTIONS * IN_FLIGHT;
        assert!(most_tracked < Some(bound), "{most_tracked:?}: {requests:?}");
    }
}

#[test]
#[serial(busy)]
fn after_a_pause_an_awaited_key_goes_ahead_of_those_of_a_closed_connection() {
    let (server, mut c) = start();
    let crowd = hold_a_crowd(&server, "LOCK.ACQUIRE # A 900000 EPHEMERAL 0");
    let holder = hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 0");
    let mut waiter = wait_and_then_ask_for_info(&server, "LOCK.ACQUIRE k B 90000 WAIT 900000");
    c.ok("CLIENT PAUSE 900000 WRITE");
    close(&server, crowd);
    close(&server, holder);
    let_pass(&mut c, 4000);
    c.ok("CLIENT UNPAUSE");
    let tracked = tracked_at_grant(&mut waiter);
    assert!(tracked > CROWD * 3 / 4, "only {tracked} were left");
}

#[test]
#[serial(busy)]
fn an_awaited_permit_goes_ahead_of_the_other_keys_of_its_closed_connection() {
    let (server, mut c) = start();
    let mut crowd = hold_a_crowd(&server, "LOCK.ACQUIRE # A 900000 EPHEMERAL 0");
    let permit = |owner, option| format!("LOCK.ACQUIRE k {owner} 900000 SHARED LIMIT 2 {option}");
    c.call(permit("older", "")).grant();
    crowd.call(permit("A", "EPHEMERAL 0")).grant();
    let mut waiter = wait_and_then_ask_for_info(&server, &permit("B", "WAIT 900000"));
    drop(crowd);
    let tracked = tracked_at_grant(&mut waiter);
    assert!(tracked > CROWD * 3 / 4, "only {tracked} were left");
}

#[test]
#[serial(busy)]
fn forgetting_a_destroyed_crowd_of_ephemeral_readers_takes_little_memory() {
    for destroy in ["SET k text", "DEL k"] {
        let (server, mut c) = start();
        let _crowd = hold_a_crowd(&server, "LOCK.ACQUIRE k # 900000 SHARED EPHEMERAL 0");
        let mut waiter = block(&server, "LOCK.ACQUIRE k W 1 WAIT 900000");
        let peak_before = c.info_int("used_memory_peak");
        c.call(destroy);
        // Each of these finds the key changed again.
        c.pipeline(["LOCK.ACQUIRE k other 9000", destroy].repeat(100));
        waiter.receive();
        wait_until("all is forgotten", || c.info_int("lock_tracked_keys") == 0);
        let peak = c.info_int("used_memory_peak");
        assert!(peak < peak_before * 5 / 4, "{peak_before}, then {peak}");
    }
}
