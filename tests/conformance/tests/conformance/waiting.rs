//! A wait lasts as long as the caller said, and keeps its place.

use crate::support::*;

#[test]
fn a_wait_ends_no_sooner_than_the_caller_said_and_leaves_nothing() {
    let (_server, mut c, client) = start();
    occupy(&mut c, "k");
    let asked_at = now();
    let reply = client.call(wait_at_most("k", 700));
    assert!(reply.at_us >= asked_at + 699 * MS);
    reply.fails(Busy);
    vacate(&mut c, "k");
    assert_eq!(c.call("EXISTS k"), 0);
}

/// The second reader would overlap the first, if it got in between two of the writer's requests.
#[test]
fn a_writer_that_waits_long_gets_in_as_soon_as_the_readers_ahead_of_it_leave() {
    let server = Server::start();
    let (mut c, client) = (server.connect(), Client::impatient(server.url()));
    c.call(format!("LOCK.ACQUIRE k other {LONG} SHARED"))
        .grant();
    let writer = client.send(wait_for_lock("k"));
    c.wait_for_waiters("k", 1);
    let later = queue_behind(&server, "k", " SHARED");
    let_pass(6_500);
    assert!(!later.has_input(), "a later reader got ahead of the writer");
    vacate(&mut c, "k");
    assert_eq!(writer.reply().ok().tokens, held(&mut c, "k"));
}

#[test]
fn a_wait_outlasts_a_server_that_is_down_at_the_start() {
    let mut server = Server::start();
    server.kill();
    let client = Client::impatient(server.url());
    let waiting = client.send(wait_for_lock("k"));
    let_pass(3_000);
    server.restart();
    waiting.reply().ok();
}

#[test]
fn a_wait_keeps_its_place_when_its_connection_is_closed() {
    let (server, mut c, proxy, client) = start_with_proxy();
    let waiting = queue(&client, &mut c, wait_for_lock("k"));
    let _later = queue_behind(&server, "k", "");
    let first_connection = |c: &mut Connection| {
        let waiters = c.lock_info("k").waiters;
        waiters[0].client_id.filter(|_| waiters.len() == 2)
    };
    let old = wait_for("both wait", || first_connection(&mut c));
    proxy.close_from([127, 0, 0, 1].into());
    wait_until("it is back", || {
        first_connection(&mut c).is_some_and(|new| new != old)
    });
    vacate(&mut c, "k");
    waiting.reply().ok();
}

#[test]
fn a_wait_whose_connection_goes_silent_finds_the_grant_that_was_sent_into_it() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    let waiting = queue(&client, &mut c, wait_for_lock("k"));
    proxy.silence_connections();
    let silent_at = now();
    vacate(&mut c, "k");
    let grant = waiting.reply().ok();
    assert_eq!(held(&mut c, "k"), grant.tokens);
    // TCP's keepalive cannot end this silence, and the time for resends must not be what does.
    assert!(grant.at_us < silent_at + 18_000 * MS);
}

/// Has the owner `later` queue behind the only waiter, on the connection that this returns.
#[track_caller]
fn queue_behind(server: &Server, key: &str, mode: &str) -> Connection {
    let mut later = server.connect();
    later.send(format!("LOCK.ACQUIRE {key} later {LONG} WAIT {LONG}{mode}"));
    server.connect().wait_for_waiters(key, 2);
    later
}
