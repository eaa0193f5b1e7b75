//! A server with replicas, which confirms each change before it replies.

use crate::support::*;

#[test]
fn more_keys_than_a_server_reads_at_once_are_all_renewed_and_released() {
    let (primary, _link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let keys = many_long_keys();
    client.hold(but(lock_all("g", &keys), |it| {
        it.lease_ms = Some(2 * SHORT_LEASE)
    }));
    client.await_renewal("g");
    let until_us = client.status("g").until_us;
    assert!(keys.iter().all(|key| until_us <= latest_end(&mut c, key)));
    client.renew("g", LONG).ok();
    client.release("g").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn an_acquire_and_a_release_are_done_only_once_they_are_confirmed() {
    let (primary, link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    client.hold(lock("old"));
    link.stall();
    let asking = client.send(lock("new"));
    let release = client.send(Order::Release { grant: "old" });
    for (key, order) in [("new", &asking), ("old", &release)] {
        client.await_resend(key, "NOQUORUM");
        assert!(order.reply_so_far().is_none(), "{key} was not confirmed");
    }
    assert!(c.info_int("lock_unconfirmed_errors") > 0);
    link.heal();
    release.reply().ok();
    assert_eq!(asking.reply().ok().tokens, held(&mut c, "new"));
    client.release("new").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_release_that_a_failover_loses_reaches_the_new_primary() {
    let (mut primary, link, replica) = start_pair();
    let address = Proxy::start(primary.port());
    let (mut c, client) = (primary.connect(), Client::of(address.url()));
    client.hold(lock("k"));
    client.hold(lock_all("g", ["gone", "kept"]));
    assert_eq!(c.call("LOCK.BREAK gone ALL").items().len(), 1);
    replica.wait_for_sync_with(&primary);
    link.stall();
    let [partly_lost, whole] = ["g", "k"].map(|grant| client.send(Order::Release { grant }));
    wait_until("both are applied", || c.call("DBSIZE") == 0);
    // As Sentinel does. The resent copies find the keys free, which is not yet confirmed.
    c.call("CLIENT KILL TYPE normal").int();
    client.await_resend("k", "NOQUORUM");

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
    client.await_resend(key, "NOQUORUM");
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
    client.hold(short(wait_for_lock("k")));
    client.hold(wait_for_lock("long"));
    replica.kill();
    let release = client.send(Order::Release { grant: "long" });
    client.await_loss("k");
    let asking = [0, 300].map(|wait_ms| client.send(short(wait_at_most("j", wait_ms))));
    for order in asking.into_iter().chain([release]) {
        assert_mentions(&order.reply().fails(Unavailable), "NOQUORUM");
    }
}
