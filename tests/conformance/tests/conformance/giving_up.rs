//! An acquire that is cancelled, or gives up, leaks nothing and blocks nothing.

use std::time::Duration;

use holdfast_testkit::wait_until_within;

use crate::support::*;

const KEY: &str = "late-key";

/// Every lease here is `LONG`, so only the client can free a lock.
#[track_caller]
fn assert_nothing_stays(c: &mut Connection) {
    // By the second reply, the server has run what had reached it on other connections.
    for _ in 0..2 {
        assert_eq!(c.call("PING"), "PONG");
    }
    wait_until_within(Duration::from_secs(20), "nothing is left", || {
        c.call("DBSIZE") == 0 && c.info_int("lock_waiters") == 0
    });
}

#[test]
fn a_cancelled_wait_leaves_the_queue_and_the_client_works_on() {
    let (_server, mut c, client) = start();
    let waiting = queue(&client, &mut c, cancellable("k"));
    client.cancel(waiting).fails(Cancelled);
    c.wait_for_waiters("k", 0);
    vacate(&mut c, "k");
    assert!(held(&mut c, "k").is_empty());
    let token = client.hold(wait_for_lock("k")).tokens[0];
    assert_eq!(held(&mut c, "k"), [token]);
}

#[test]
fn a_grant_that_crossed_with_the_cancellation_is_given_back() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    let waiting = queue(&client, &mut c, cancellable("k"));
    proxy.silence_connections();
    vacate(&mut c, "k");
    // On a slow machine, the client may have found the grant by itself first.
    if client.cancel(waiting).error.is_none() {
        client.release("k").ok();
    }
    assert_nothing_stays(&mut c);
}

#[test]
fn cancellations_at_any_moment_leave_no_grant_and_no_waiter() {
    let (_server, mut c, client) = start();
    for round in 0..60 {
        let waiting = client.send(cancellable("k"));
        std::thread::sleep(Duration::from_micros(round * 25));
        let reply = client.cancel(waiting);
        match reply.error {
            None => drop(client.release("k").ok()),
            Some(_) => drop(reply.fails(Cancelled)),
        }
    }
    assert_nothing_stays(&mut c);
}

/// The server stays stopped for longer than the client resends a call.
fn with_the_server_stopped(give_up: impl Fn(&Client)) {
    let server = Server::start();
    let (mut c, client) = (server.connect(), Client::impatient(server.url()));
    // So that a connection is open, and the acquire is sent.
    client.hold(wait_for_lock(KEY));
    client.release(KEY).ok();
    server.pause();
    give_up(&client);
    let_pass(2000);
    server.resume();
    assert_nothing_stays(&mut c);
}

#[test]
fn an_acquire_that_is_cancelled_while_the_server_is_stopped_leaves_no_holder() {
    with_the_server_stopped(|client| {
        let waiting = client.send(cancellable(KEY));
        let_pass(300);
        client.cancel(waiting).fails(Cancelled);
    });
}

#[test]
fn a_wait_on_a_stopped_server_ends_and_leaves_no_holder() {
    with_the_server_stopped(|client| {
        let asked_at = now();
        let reply = client.call(wait_at_most(KEY, 500));
        assert!(reply.at_us < asked_at + 15_000 * MS);
        reply.fails(Unavailable);
    });
}

fn start_impatient() -> (Server, Client) {
    let server = Server::start();
    let client = Client::impatient(server.url());
    (server, client)
}

/// The process dies as soon as `give_up` is done, and only then does the server go on.
fn with_an_exit_while_stopped(
    (server, client): (Server, Client),
    connections: usize,
    give_up: impl Fn(&Client),
) {
    let mut c = server.connect();
    // So that this many connections are open, and the acquires are sent.
    let keys = Vec::from_iter((0..connections).map(|key| format!("early-{key}")));
    let wait = |key: &String| queue(&client, &mut c, wait_for_lock(key));
    let waits = Vec::from_iter(keys.iter().map(wait));
    for (key, waiting) in keys.iter().zip(waits) {
        vacate(&mut c, key);
        waiting.reply().ok();
        client.release(key).ok();
    }
    let grants = c.info_int("lock_grants");
    server.pause();
    give_up(&client);
    drop(client);
    server.resume();
    wait_until("an acquire has run", || c.info_int("lock_grants") > grants);
    wait_until("all is read", || c.info_int("connected_clients") == 1);
    assert_nothing_stays(&mut c);
}

#[test]
fn an_exit_after_cancelling_a_thousand_keys_leaves_no_holder() {
    with_an_exit_while_stopped(start_impatient(), 1, |client| {
        let keys = Vec::from_iter((0..1000).map(|key| format!("key-{key}")));
        let waiting = client.send(but(cancellable(KEY), |it| it.keys = keys));
        let_pass(500);
        client.cancel(waiting).fails(Cancelled);
    });
}

#[test]
fn an_exit_after_many_waits_have_ended_leaves_no_holder() {
    with_an_exit_while_stopped(start_impatient(), 12, |client| {
        let wait = |key| client.send(wait_at_most(&format!("key-{key}"), 500));
        for waiting in Vec::from_iter((0..12).map(wait)) {
            waiting.reply().fails(Unavailable);
        }
    });
}

/// No new connection gets past its handshake, and the server reads one TLS record at a time.
#[test]
fn an_exit_after_a_wait_over_tls_has_ended_leaves_no_holder() {
    let server = Server::builder().mutual_tls().start();
    let mut options = options([format!("rediss://127.0.0.1:{}", server.peer_port())]);
    options.tls_dir = Some(server.tls_dir());
    let client = Client::with(resending_for(1500, options));
    with_an_exit_while_stopped((server, client), 1, |client| {
        let keys = ["a", "b", "c"].map(String::from).into();
        let request = but(wait_at_most(KEY, 500), |it| it.keys = keys);
        client.call(request).fails(Unavailable);
    });
}

/// The first copy of `request` reaches a free lock, after `finish` has seen the client done with it.
fn with_the_request_delayed(request: Acquire, finish: impl Fn(&Client, &mut Connection, Pending)) {
    let server = Server::start();
    server.wait_until_no_longer_new();
    let (mut c, proxy) = (server.connect(), Proxy::start(server.port()));
    let client = Client::with(resending_for(4_000, options([proxy.url()])));
    occupy(&mut c, KEY);
    proxy.delay_request(KEY);
    let asking = client.send(request);
    wait_until("the request is on its way", || proxy.is_delaying());
    finish(&client, &mut c, asking);
    // What the client sends in the background overtakes the request too.
    let_pass(500);
    proxy.heal();
    wait_until("the request has arrived", || !proxy.is_delaying());
    assert_nothing_stays(&mut c);
}

#[test]
fn an_acquire_that_arrives_after_its_cancellation_leaves_no_holder() {
    with_the_request_delayed(cancellable(KEY), |client, c, asking| {
        client.cancel(asking).fails(Cancelled);
        vacate(c, KEY);
    });
}

#[test]
fn an_acquire_that_arrives_after_its_wait_has_ended_leaves_no_holder() {
    with_the_request_delayed(wait_at_most(KEY, 300), |_, c, asking| {
        assert!(matches!(asking.reply().error, Some(Busy | Unavailable)));
        vacate(c, KEY);
    });
}

#[test]
fn an_acquire_that_arrives_after_its_whole_hold_leaves_no_holder() {
    with_the_request_delayed(wait_for_lock(KEY), |client, c, asking| {
        vacate(c, KEY);
        asking.reply().ok();
        client.release(KEY).ok();
    });
}
