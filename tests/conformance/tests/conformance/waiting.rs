//! Rules 7 and 8: a wait lasts as long as the caller said, and costs little.

use crate::support::*;

#[test]
fn a_wait_ends_no_sooner_than_the_caller_said_and_leaves_nothing() {
    let (_server, mut c, client) = start();
    occupy(&mut c, "k");
    let asked_at = now();
    let reply = client.call(Acquire {
        wait_ms: 700,
        ..lock("k")
    });
    assert!(reply.at_us >= asked_at + 699 * MS);
    reply.fails(Busy);
    vacate(&mut c, "k");
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn a_long_wait_is_one_request_and_keeps_its_place() {
    let server = Server::start();
    let (mut c, client) = (server.connect(), Client::impatient(server.url()));
    occupy(&mut c, "k");
    let waiting = client.send(wait_for_lock("k"));
    c.wait_for_waiters("k", 1);
    let mut later = server.connect();
    later.send(format!("LOCK.ACQUIRE k later {LONG} WAIT {LONG}"));
    c.wait_for_waiters("k", 2);
    let before = requests(&mut c);
    let_pass(5_000);
    assert_eq!(requests(&mut c), before);
    vacate(&mut c, "k");
    waiting.reply().ok();
}

#[test]
fn a_wait_outlasts_a_server_that_is_down_at_the_start() {
    let mut server = Server::start();
    server.kill();
    let client = Client::impatient(server.url());
    let waiting = client.send(wait_for_lock("k"));
    let_pass(4_000);
    server.restart();
    waiting.reply().ok();
}

#[test]
fn a_wait_keeps_its_place_when_its_connection_is_closed() {
    let (server, mut c, client) = start();
    occupy(&mut c, "k");
    let waiting = client.send(wait_for_lock("k"));
    c.wait_for_waiters("k", 1);
    let mut later = server.connect();
    later.send(format!("LOCK.ACQUIRE k later {LONG} WAIT {LONG}"));
    c.wait_for_waiters("k", 2);
    let connection = c.lock_info("k").waiters[0].client_id.unwrap();
    assert_eq!(c.call(format!("CLIENT KILL ID {connection}")), 1);
    c.wait_for_waiters("k", 2);
    vacate(&mut c, "k");
    waiting.reply().ok();
}

#[test]
fn a_wait_whose_connection_goes_silent_finds_the_lock_free_on_the_new_primary() {
    let (_old, mut c, proxy, client) = start_with_proxy();
    occupy(&mut c, "k");
    let waiting = client.send(wait_for_lock("k"));
    c.wait_for_waiters("k", 1);
    let new = Server::start();
    proxy.forward_to(new.port());
    proxy.silence_connections();
    let silent_at = now();
    let grant = waiting.reply().ok();
    assert_eq!(held(&mut new.connect(), "k"), [(grant.tokens[0], 1)]);
    // TCP's keepalive cannot end this silence, and the time for resends must not be what does.
    assert!(grant.at_us < silent_at + 18_000 * MS);
}

#[test]
fn a_wait_whose_connection_goes_silent_finds_the_grant_that_was_sent_into_it() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    occupy(&mut c, "k");
    let waiting = client.send(wait_for_lock("k"));
    c.wait_for_waiters("k", 1);
    proxy.silence_connections();
    vacate(&mut c, "k");
    let token = waiting.reply().ok().tokens[0];
    assert_eq!(held(&mut c, "k"), [(token, 1)]);
}

#[test]
fn a_wait_on_a_server_that_never_answers_ends() {
    let server = Server::start();
    let client = Client::impatient(server.url());
    server.pause();
    let asked_at = now();
    let reply = client.call(Acquire {
        wait_ms: 500,
        ..lock("k")
    });
    assert!(reply.at_us < asked_at + 15_000 * MS);
    reply.fails(Unavailable);
    server.resume();
}

#[test]
fn a_contended_grant_costs_two_requests_and_no_new_connection() {
    const ROUNDS: i64 = 20;
    let (_server, mut c, client) = start();
    let round = |c: &mut Connection| {
        occupy(c, "k");
        let waiting = client.send(wait_for_lock("k"));
        c.wait_for_waiters("k", 1);
        vacate(c, "k");
        waiting.reply().ok();
        client.release("k").ok();
    };
    round(&mut c);
    let (before, connections) = (requests(&mut c), c.info_int("total_connections_received"));
    (0..ROUNDS).for_each(|_| round(&mut c));
    assert_eq!(
        requests(&mut c) - before,
        ROUNDS * (2 + 2),
        "two of them are the other owner's"
    );
    // A round that took 2 s opens one, to ask whether it is still queued.
    assert!(c.info_int("total_connections_received") <= connections + 1);
}

#[test]
fn a_crowd_that_waits_for_one_key_uses_a_few_connections_and_all_get_in() {
    const CROWD: usize = 100;
    let (_server, mut c, client) = start();
    occupy(&mut c, "k");
    let wait = |grant: usize| {
        let grant = grant.to_string();
        (
            client.send(Acquire {
                grant: grant.clone(),
                ..wait_for_lock("k")
            }),
            grant,
        )
    };
    let mut waits = Vec::from_iter((0..CROWD).map(wait));
    wait_until("some wait at the server", || c.info_int("lock_waiters") > 0);
    let_pass(500);
    assert!(c.info_int("lock_waiters") <= 8);
    vacate(&mut c, "k");
    while !waits.is_empty() {
        let at = wait_for("the next one is granted", || {
            waits
                .iter()
                .position(|(pending, _)| pending.reply_so_far().map(Reply::ok).is_some())
        });
        client.release(&waits.remove(at).1).ok();
    }
    assert!(c.info_int("total_connections_received") <= 30);
}

#[test]
fn a_wait_in_the_clients_own_queue_ends_on_time_too() {
    let (_server, mut c, client) = start();
    occupy(&mut c, "k");
    let _ahead = Vec::from_iter((0..12).map(|_| client.send(wait_for_lock("k"))));
    c.wait_for_waiters("k", 8);
    client
        .call(Acquire {
            wait_ms: 200,
            ..lock("k")
        })
        .fails(Busy);
}
