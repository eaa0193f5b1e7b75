//! Bulk work is spread over turns, and no amount of it makes another client's wait late.

use holdfast_core::{Answer, Busy, ClientId, Error, Notice, Outcome};

use crate::scripted::Server;

const CROWD: u64 = 2_000;
/// The most clients that one turn may wake, or records that it may write beyond one request's.
const SHORT_TURN: usize = 300;

const TIMES_OUT: u64 = 1_000_001;
const IS_GRANTED: u64 = 1_000_002;

/// In 50 ms, one bystander's wait runs out and another's holder lapses.
fn add_bystanders(server: &mut Server) {
    server.acquire(0, &[0], "holder 9000");
    server.acquire(TIMES_OUT, &[0], "bystander 9000 WAIT 50");
    server.acquire(0, &[1], "holder 50");
    server.acquire(IS_GRANTED, &[1], "bystander 9000 WAIT 9000");
}

fn with_bystanders() -> Server {
    let mut server = Server::new();
    add_bystanders(&mut server);
    server
}

fn many_keys() -> Vec<u8> {
    (2..=255).collect()
}

/// Causes an event and ticks until it is over. Both bystanders must be answered by the first tick.
/// Returns the others' outcomes.
fn run(server: &mut Server, event: impl FnOnce(&mut Server)) -> Vec<Outcome> {
    let mut woken = Vec::new();
    let mut end_turn = |server: &mut Server| {
        let (clients, records) = server.take_effects();
        assert!(clients.len() <= SHORT_TURN, "{} woken", clients.len());
        assert!(records <= SHORT_TURN + 2 * 255, "{records} records");
        let ids = Vec::from_iter(clients.iter().map(|(client, _)| client.0));
        woken.extend(
            clients
                .into_iter()
                .filter(|(client, _)| client.0 < TIMES_OUT),
        );
        ids
    };
    server.take_effects();
    event(server);
    end_turn(server);
    server.tick_after(50);
    let first = end_turn(server);
    assert!(first.contains(&TIMES_OUT) && first.contains(&IS_GRANTED));
    while server.has_work_due() {
        server.tick_after(0);
        end_turn(server);
    }
    server.engine.check_invariants();
    woken.into_iter().map(|(_, outcome)| outcome).collect()
}

#[test]
fn a_crowd_that_asks_for_deadlock_detection() {
    let mut server = with_bystanders();
    server.acquire(0, b"k", "holder 9000");
    for client in 1..=CROWD {
        server.acquire(client, b"k", &format!("{client} 9000 WAIT 9000 DETECT"));
    }
    assert_eq!(run(&mut server, |_| ()), []);
}

#[test]
fn a_crowd_whose_waits_run_out_just_before_a_shorter_one() {
    let mut server = Server::new();
    server.acquire(0, b"k", "holder 9000");
    for client in 1..=CROWD {
        server.acquire(client, b"k", &format!("{client} 9000 WAIT 1049"));
    }
    server.tick_after(1000);
    add_bystanders(&mut server);
    assert_eq!(run(&mut server, |_| ()).len() as u64, CROWD);
}

#[test]
fn a_close_with_a_crowd_of_ephemeral_grants() {
    let mut server = with_bystanders();
    for owner in 0..CROWD {
        server.acquire(1, b"k", &format!("{owner} 9000 SHARED EPHEMERAL 0"));
    }
    server.acquire(2, b"k", "writer 9000 WAIT 9000");
    let close = |server: &mut Server| server.notice(Notice::ConnectionClosed(ClientId(1)));
    assert!(matches!(run(&mut server, close)[..], [Ok(_)]));
}

#[test]
fn an_owner_finds_its_grant_ended_although_the_close_is_still_being_worked_through() {
    let mut server = Server::new();
    for owner in 0..CROWD {
        server.acquire(1, b"k", &format!("{owner} 9000 SHARED EPHEMERAL 0"));
    }
    let floor = server.engine.floor();
    server.notice(Notice::ConnectionClosed(ClientId(1)));
    server.acquire(2, b"k", &format!("{} 9000 SHARED", CROWD - 1));
    assert!(server.engine.floor() > floor, "it re-entered the old grant");
}

#[test]
fn telling_a_crowd_of_observers() {
    let mut server = with_bystanders();
    for client in 1..=CROWD {
        server.observe(client, b'k', "WAIT 9000");
    }
    let outcomes = run(&mut server, |server| {
        server.acquire(0, b"k", "leader 9000");
    });
    let told = |it: &&Outcome| matches!(it, Ok(Answer::Observed(Some(_))));
    assert_eq!(outcomes.iter().filter(told).count() as u64, CROWD);
}

/// A hundred requests in one place, which lacks only the lock on key 2.
fn with_a_crowded_place() -> Server {
    let mut server = with_bystanders();
    server.acquire(0, &[2], "holder 9000");
    for client in 1..=100 {
        server.acquire(client, &many_keys(), "twin 9000 WAIT 9000");
    }
    server
}

#[test]
fn a_grant_to_many_requests_for_many_keys() {
    let outcomes = run(&mut with_a_crowded_place(), |server| {
        server.release(2, "holder");
    });
    let holds = outcomes.into_iter().map(|outcome| match outcome {
        Ok(Answer::Granted(grants)) => grants[0].holds,
        other => panic!("{other:?}"),
    });
    assert!(holds.eq(1..=100));
}

#[test]
fn a_request_whose_joined_grant_ends_before_its_turn_is_told_to_try_again() {
    let mut server = with_a_crowded_place();
    server.release(2, "holder");
    let outcomes = run(&mut server, |server| {
        server.release(255, "twin HOLDS 0");
    });
    assert!(outcomes.len() > 90);
    assert!(outcomes.iter().all(|it| *it == Err(Error::JoinedTooLate)));
    assert!(!server.host.keyspace.borrow().locks.contains_key(&255));
}

#[test]
fn cancelling_a_crowd_of_requests() {
    let mut server = with_bystanders();
    server.acquire(0, b"k", "holder 9000");
    for client in 1..=CROWD {
        server.acquire(client, b"k", "twin 9000 WAIT 9000");
    }
    let outcomes = run(&mut server, |server| {
        server.release(b'k', "twin");
    });
    let cancelled = |it: &&Outcome| matches!(it, Err(Error::Busy(Busy::Cancelled(_))));
    assert_eq!(outcomes.iter().filter(cancelled).count() as u64, CROWD);
}

#[test]
fn losing_a_grant_on_which_a_crowd_of_waits_depend() {
    let mut server = with_bystanders();
    server.acquire(0, b"j", "holder 9000");
    server.acquire(0, b"k", "twin 9000");
    for client in 1..=CROWD {
        server.acquire(client, b"jk", "twin 9000 WAIT 9000");
    }
    let outcomes = run(&mut server, |server| {
        server.host.keyspace.borrow_mut().delete(b'k');
        server.acquire(0, b"k", "newcomer 9000");
    });
    let is_lost = |it: &&Outcome| matches!(it, Err(Error::NotHeld(_)));
    assert_eq!(outcomes.iter().filter(is_lost).count() as u64, CROWD);
}

#[test]
fn a_demotion_sends_a_crowd_away_and_leaves_nothing() {
    let mut server = Server::new();
    server.acquire(0, &many_keys(), "holder 9000 EPHEMERAL 0");
    for client in 1..=CROWD {
        server.acquire(client, b"k", &format!("{client} 9000 WAIT 9000"));
    }
    server.notice(Notice::Demoted);
    let mut sent_away = 0;
    while server.has_work_due() {
        server.tick_after(0);
        let (woken, _) = server.take_effects();
        assert!(woken.len() <= SHORT_TURN);
        sent_away += woken.iter().filter(|it| it.1 == Err(Error::Moved)).count();
    }
    assert_eq!(sent_away as u64, CROWD);
    assert!(server.engine.is_idle());
}
