//! Rules 13 to 15: a server with replicas, which confirms each change before it replies.

use holdfast_testkit::wait_for_members;

use crate::support::*;

/// A primary, and a replica that follows it through a proxy.
fn start_pair() -> (Server, Proxy, Server) {
    let primary = Server::start();
    let link = Proxy::start(primary.port());
    let follow = format!("replicaof 127.0.0.1 {}", link.port());
    let replica = Server::builder().config(follow).start();
    wait_for_members(&primary, 2);
    (primary, link, replica)
}

fn several(grant: &str, keys: impl IntoIterator<Item = impl Into<String>>) -> Acquire {
    Acquire {
        keys: keys.into_iter().map(Into::into).collect(),
        ..lock(grant)
    }
}

#[track_caller]
fn wait_for_resend(client: &Client, key: &str, cause: &str) {
    wait_until(&format!("{key} is resent after {cause}"), || {
        let resends =
            client.take_events(|it| it.keys == [key] && it.cause.as_deref() == Some(cause));
        !resends.is_empty()
    });
}

#[test]
fn several_keys_are_renewed_in_the_background() {
    let (primary, _link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let both = Acquire {
        lease_ms: Some(SHORT_LEASE),
        ..several("k", ["k", "j"])
    };
    let token = client.hold(both).tokens[0];
    assert_stays_held(&client, &mut c, "k", token);
    assert_eq!(c.call("EXISTS k j"), 2);
    client.release("k").ok();
}

/// Sent all at once, the commands for these keys would hang Valkey 9.1.0.
#[test]
fn every_change_works_on_more_keys_than_a_server_reads_at_once() {
    let (primary, _link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let keys = Vec::from_iter((0..60).map(|key| format!("{key:0400}")));
    let token = client.hold(several("g", &keys)).tokens[59];
    client.renew("g", LONG).ok();
    client.reenter("g", "nested", false).ok();
    assert_eq!(held(&mut c, &keys[59]), [(token, 2)]);
    client.release("nested").ok();
    client.call(Order::Downgrade { grant: "g" }).ok();
    client.release("g").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn an_unconfirmed_acquire_is_resent_until_it_is_confirmed() {
    let (primary, link, _replica) = start_pair();
    let client = Client::of(primary.url());
    // A first call is slow, and the primary soon stops trying to confirm.
    client.hold(lock("first"));
    link.stall();
    let asking = client.send(lock("k"));
    wait_for_resend(&client, "k", "UNCONFIRMED");
    wait_for_resend(&client, "k", "NOQUORUM");
    link.heal();
    let token = asking.reply().ok().tokens[0];
    assert_eq!(held(&mut primary.connect(), "k"), [(token, 1)]);
}

#[test]
fn an_unconfirmed_release_or_downgrade_is_resent_and_is_no_loss() {
    let (primary, link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let [_, nested, reader] = ["last", "nested", "reader"].map(|key| client.hold(lock(key)));
    client.reenter("nested", "inner", false).ok();
    link.stall();
    let orders = [
        ("last", Order::Release { grant: "last" }),
        ("nested", Order::Release { grant: "inner" }),
        ("reader", Order::Downgrade { grant: "reader" }),
    ];
    let pending = orders.map(|(key, order)| (key, client.send(order)));
    for (key, _) in &pending {
        wait_for_resend(&client, key, "UNCONFIRMED");
    }
    wait_for_resend(&client, "last", "NOQUORUM");
    for (key, order) in &pending {
        assert!(order.reply_so_far().is_none(), "{key} was not confirmed");
    }
    link.heal();
    for (_, order) in pending {
        order.reply().ok();
    }
    assert_eq!(held(&mut c, "last"), []);
    assert_eq!(held(&mut c, "nested"), [(nested.tokens[0], 1)]);
    assert_eq!(held(&mut c, "reader"), [(reader.tokens[0], 1)]);
    assert!(
        client
            .take_events(|it| it.kind == EventKind::Loss)
            .is_empty()
    );
}

#[test]
fn a_release_that_a_failover_loses_reaches_the_new_primary() {
    let (mut primary, link, replica) = start_pair();
    let address = Proxy::start(primary.port());
    let (mut c, client) = (primary.connect(), Client::of(address.url()));
    client.hold(lock("k"));
    client.hold(several("g", ["gone", "kept"]));
    assert_eq!(c.call("LOCK.BREAK gone ALL").items().len(), 1);
    replica.wait_for_sync_with(&primary);
    link.stall();
    let [partly_lost, whole] = ["g", "k"].map(|grant| client.send(Order::Release { grant }));
    wait_until("both are applied", || c.call("DBSIZE") == 0);
    // As Sentinel does. The resent copies find the keys free, which is not yet confirmed.
    c.call("CLIENT KILL TYPE normal").int();
    wait_for_resend(&client, "k", "NOQUORUM");

    primary.kill();
    let mut c = replica.connect();
    c.ok("REPLICAOF NO ONE");
    wait_until("it has recovered", || c.info_int("lock_can_grant") == 1);
    assert_eq!(c.call("EXISTS k kept"), 2);
    address.forward_to(replica.port());
    whole.reply().ok();
    // The old primary may have been unable to say that the first key was gone.
    assert!(matches!(partly_lost.reply().error, Some(Lost) | None));
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_primary_that_is_recovering_is_no_loss_to_a_holder_or_a_watch() {
    let (mut primary, link, _replica) = start_pair();
    let (key, client) = ("k", Client::of(primary.url()));
    let token = client.hold(lock(key)).tokens[0];
    assert_eq!(client.call(Order::NextLeader { key }).ok().token, token);
    link.cut();
    primary.restart();
    let mut c = primary.connect();
    let change = client.send(Order::NextLeader { key });
    wait_until("the watch is refused", || {
        c.info_int("lock_noquorum_errors") > 0
    });
    let renewal = client.send(Order::Renew {
        grant: key,
        lease_ms: LONG,
    });
    wait_for_resend(&client, key, "NOQUORUM");
    link.heal();
    renewal.reply().ok();
    assert!(change.reply_so_far().is_none());
    client.release(key).ok();
    assert_eq!(change.reply().ok().token, 0);
}

#[test]
fn without_a_majority_the_holder_is_told_and_calls_are_unavailable_rather_than_busy_or_lost() {
    let (primary, _link, mut replica) = start_pair();
    let client = Client::impatient(primary.url());
    for request in [short_lock("k"), lock("long")] {
        client.hold(Acquire {
            wait_ms: LONG,
            ..request
        });
    }
    replica.kill();
    let release = client.send(Order::Release { grant: "long" });
    client.await_loss("k");
    let asking = [0, 300].map(|wait_ms| {
        client.send(Acquire {
            wait_ms,
            ..short_lock("j")
        })
    });
    for order in asking.into_iter().chain([release]) {
        assert_mentions(&order.reply().fails(Unavailable), "NOQUORUM");
    }
}
