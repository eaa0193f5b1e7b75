//! A call whose reply is lost still happens once.

use crate::support::*;

const KEY: &str = "resent-key";

fn lose_a_reply_at_each_step(loss: Loss) {
    let server = Server::start();
    let (mut c, proxy) = (server.connect(), Proxy::start(server.port()));
    let client = Client::with(resending_for(6_000, options([proxy.url()])));
    proxy.lose_reply_to(KEY, loss);
    let grant = client.hold(lock_for(KEY, 2 * SHORT_LEASE));
    assert_eq!(held(&mut c, KEY), grant.tokens);
    let resends = client.take_events(|it| it.kind == EventKind::Resend);
    assert!(
        resends
            .iter()
            .any(|it| it.keys == [KEY] && it.cause.is_none())
    );

    proxy.lose_reply_to(KEY, loss);
    client.await_renewal(KEY);

    proxy.lose_reply_to(KEY, loss);
    client.release(KEY).ok();
    assert_eq!(c.call("DBSIZE"), 0);
    assert_eq!((proxy.replies_dropped(), c.info_int("lock_grants")), (3, 1));
}

#[test]
fn an_acquire_a_renewal_and_a_release_outlast_a_connection_that_closes() {
    lose_a_reply_at_each_step(Loss::Closed);
}

#[test]
fn an_acquire_a_renewal_and_a_release_outlast_a_connection_that_goes_silent() {
    lose_a_reply_at_each_step(Loss::Silent);
}

#[test]
fn with_many_replies_lost_each_round_still_takes_and_frees_the_lock_once() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    proxy.drop_replies(0.15);
    for _ in 0..40 {
        let token = client.hold(lock("k")).tokens[0];
        assert_eq!(held(&mut c, "k"), [token]);
        client.release("k").ok();
        assert_eq!(c.call("EXISTS k"), 0);
    }
    assert_eq!(c.info_int("lock_grants"), 40);
}

#[test]
fn a_call_that_no_server_takes_fails_once_its_time_is_up() {
    let mut server = Server::start();
    let client = Client::impatient(server.url());
    client.hold(wait_for_lock("held"));
    server.kill();
    let asking = client.send(lock("k"));
    client.release("held").fails(Unavailable);
    asking.reply().fails(Unavailable);
}

#[test]
fn a_release_that_has_failed_is_still_resent() {
    let server = Server::start();
    let (mut c, proxy) = (server.connect(), Proxy::start(server.port()));
    let client = Client::impatient(proxy.url());
    client.hold(wait_for_lock("k"));
    proxy.cut();
    client.release("k").fails(Unavailable);
    proxy.heal();
    wait_until("it is released", || c.call("EXISTS k") == 0);
}

#[test]
fn an_error_that_resending_cannot_mend_ends_a_wait_and_names_its_cause() {
    let (_server, mut c, client) = start();
    c.ok("SET k text");
    let message = client.call(wait_for_lock("k")).fails(Refused);
    assert_mentions(&message, "wrong kind of value");

    let bare = Server::builder().without_module().start();
    let message = Client::of(bare.url()).call(lock("k")).fails(Refused);
    assert_mentions(&message, "module");
}
