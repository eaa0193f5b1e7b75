//! Every command is safe to send twice, and is sent again when its reply is lost.

use crate::support::*;

fn each_loss(scenario: impl Fn(&mut Connection, &Client, &dyn Fn(&str))) {
    for loss in [Loss::Closed, Loss::Silent] {
        let server = Server::start();
        let proxy = Proxy::start(server.port());
        let client = Client::with(Connect {
            retry_ms: 8_000,
            ..options([proxy.url()])
        });
        scenario(&mut server.connect(), &client, &|word| {
            proxy.lose_reply_to(word, loss)
        });
        assert!(proxy.replies_dropped() > 0);
        assert!(client.resends().contains(&String::new()));
    }
}

#[test]
fn an_acquire_whose_reply_is_lost_gives_one_hold() {
    each_loss(|c, client, lose_reply_to| {
        lose_reply_to("LOCK.ACQUIRE");
        let token = client.hold(lock("k")).tokens[0];
        assert_eq!(held(c, "k"), [(token, 1)]);
    });
}

#[test]
fn a_reentry_whose_reply_is_lost_adds_one_hold() {
    each_loss(|c, client, lose_reply_to| {
        let token = client.hold(lock("k")).tokens[0];
        lose_reply_to("LOCK.ACQUIRE");
        client.reenter("k", "nested", false).ok();
        assert_eq!(held(c, "k"), [(token, 2)]);
    });
}

#[test]
fn a_nested_release_whose_reply_is_lost_drops_one_hold() {
    each_loss(|c, client, lose_reply_to| {
        let token = client.hold(lock("k")).tokens[0];
        client.reenter("k", "nested", false).ok();
        lose_reply_to("LOCK.RELEASE");
        client.release("nested").ok();
        assert_eq!(held(c, "k"), [(token, 1)]);
    });
}

#[test]
fn a_last_release_whose_reply_is_lost_is_no_loss_of_the_lock() {
    each_loss(|c, client, lose_reply_to| {
        client.hold(lock("k"));
        lose_reply_to("LOCK.RELEASE");
        client.release("k").ok();
        assert_eq!(c.call("EXISTS k"), 0);
    });
}

#[test]
fn a_renewal_whose_reply_is_lost_is_resent_within_the_lease() {
    for loss in [Loss::Closed, Loss::Silent] {
        let (_server, mut c, proxy, client) = start_with_proxy();
        proxy.lose_reply_to("LOCK.RENEW", loss);
        let token = client
            .hold(Acquire {
                lease_ms: Some(2 * SHORT_LEASE),
                ..lock("k")
            })
            .tokens[0];
        let_pass(SHORT_LEASE);
        assert_stays_held(&client, &mut c, "k", token);
        assert_eq!(proxy.replies_dropped(), 1);
    }
}

#[test]
fn with_many_replies_lost_each_round_still_takes_and_frees_the_lock_once() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    proxy.drop_replies(0.15);
    for _ in 0..40 {
        let token = client.hold(lock("k")).tokens[0];
        assert_eq!(held(&mut c, "k"), [(token, 1)]);
        client.release("k").ok();
        assert_eq!(c.call("EXISTS k"), 0);
    }
    assert_eq!(c.info_int("lock_grants"), 40);
}

#[test]
fn a_call_that_no_server_takes_fails_once_its_time_is_up() {
    let mut server = Server::start();
    let client = Client::impatient(server.url());
    client.hold(lock("held"));
    server.kill();
    client.call(lock("k")).fails(Unavailable);
    client.release("held").fails(Unavailable);
}

#[test]
fn an_error_that_resending_cannot_mend_is_reported_with_its_cause() {
    let (_server, mut c, client) = start();
    c.ok("SET k text");
    assert_mentions(
        &client.call(wait_for_lock("k")).fails(Refused),
        "wrong kind of value",
    );
    assert_eq!(client.resends(), [""; 0]);

    let bare = Server::builder().without_module().start();
    assert_mentions(
        &Client::of(bare.url()).call(lock("k")).fails(Refused),
        "module",
    );
}
