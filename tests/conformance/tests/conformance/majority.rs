//! Majority mode.

use holdfast_testkit::{Builder, SentinelGroup, wait_for_counted_links};

use crate::sentinel::client_of;
use crate::support::*;

fn node(lease_ms: i64) -> Builder {
    let grace_ms = lease_ms + 1000;
    Server::builder().module_args(format!(
        "quorum-nodes 3 quorum-timeout-ms 1000 max-lease-ms {lease_ms} grace-ms {grace_ms}"
    ))
}

/// A primary, and two replicas that follow it through one proxy.
fn start_group() -> (Server, Proxy, [Server; 2]) {
    let primary = node(SHORT_LEASE).start();
    let link = Proxy::start(primary.port());
    let replica = node(SHORT_LEASE).config(format!("replicaof 127.0.0.1 {}", link.port()));
    (primary, link, [(); 2].map(|()| replica.clone().start()))
}

fn default_lock(key: &str) -> Acquire {
    Acquire {
        lease_ms: None,
        ..lock(key)
    }
}

#[test]
fn the_defaults_work_from_a_groups_first_moment_and_several_keys_are_renewed() {
    let (primary, _link, _replicas) = start_group();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let both = Acquire {
        keys: vec!["k".into(), "j".into()],
        ..default_lock("k")
    };
    let token = client.hold(both).tokens[0];
    assert_stays_held(&client, &mut c, "k", token);
    assert_eq!(c.call("EXISTS k j"), 2);
    client.release("k").ok();
}

#[test]
fn an_unconfirmed_acquire_is_resent_until_it_is_confirmed() {
    let (primary, link, _replicas) = start_group();
    let client = Client::of(primary.url());
    wait_for_counted_links(&primary, 2);
    link.stall();
    let asking = client.send(short_lock("k"));
    for cause in ["UNCONFIRMED", "NOQUORUM"] {
        let is_cause = |event: &holdfast_conformance::Event| event.cause.as_deref() == Some(cause);
        wait_until(cause, || !client.take_events(is_cause).is_empty());
    }
    link.heal();
    let token = asking.reply().ok().tokens[0];
    assert_eq!(held(&mut primary.connect(), "k"), [(token, 1)]);
}

#[test]
fn without_a_majority_the_holder_is_told_and_a_lock_is_unavailable_rather_than_busy() {
    let (primary, _link, mut replicas) = start_group();
    let client = Client::impatient(primary.url());
    wait_for_counted_links(&primary, 2);
    client.hold(Acquire {
        wait_ms: LONG,
        ..short_lock("k")
    });
    replicas.iter_mut().for_each(Server::kill);
    client.await_loss("k");
    for wait_ms in [0, 300] {
        let message = client
            .call(Acquire {
                wait_ms,
                ..short_lock("j")
            })
            .fails(Unavailable);
        assert_mentions(&message, "replicas");
    }
}

#[test]
fn after_the_primarys_crash_a_wait_is_granted_with_a_higher_token() {
    let mut group = SentinelGroup::start_with(&node(SHORT_LEASE), 2);
    let client = client_of(group.sentinel_urls());
    wait_for_counted_links(&group.nodes[0], 2);
    let first = client.hold(Acquire {
        wait_ms: LONG,
        watchdog: Some(false),
        ..short_lock("k")
    });
    group.nodes[0].kill();
    let second = client.hold(Acquire {
        grant: "second".into(),
        wait_ms: LONG,
        ..short_lock("k")
    });
    assert!(second.tokens > first.tokens && second.at_us > first.until_us);
}
