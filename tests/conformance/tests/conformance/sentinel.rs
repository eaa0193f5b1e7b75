//! Rule 9, under Sentinel.

use holdfast_testkit::SentinelGroup;

use crate::support::*;

fn client_of(urls: Vec<String>) -> Client {
    Client::with(Connect {
        service: Some(SentinelGroup::SERVICE.into()),
        ..options(urls)
    })
}

#[test]
fn a_holder_and_a_waiter_ride_out_the_primarys_crash() {
    let mut group = SentinelGroup::start();
    let client = client_of(group.sentinel_urls());
    let mut c = group.nodes[0].connect();
    let token = client.hold(lock("k")).tokens[0];
    occupy(&mut c, "busy");
    let waiting = client.send(wait_for_lock("busy"));
    c.wait_for_waiters("busy", 1);
    group.nodes[0].kill();

    let mut c = group.nodes[group.wait_for_new_primary(0)].connect();
    client.renew("k", LONG).ok();
    assert_eq!(held(&mut c, "k"), [(token, 1)]);
    c.wait_for_waiters("busy", 1);
    vacate(&mut c, "busy");
    waiting.reply().ok();
}

#[test]
fn a_waiter_leaves_a_primary_that_has_gone_silent() {
    let group = SentinelGroup::start();
    let client = client_of(group.sentinel_urls());
    let mut c = group.nodes[0].connect();
    occupy(&mut c, "k");
    let waiting = client.send(wait_for_lock("k"));
    c.wait_for_waiters("k", 1);
    group.links[0].stall();

    let mut c = group.nodes[group.wait_for_new_primary(0)].connect();
    vacate(&mut c, "k");
    let token = waiting.reply().ok().tokens[0];
    assert_eq!(held(&mut c, "k"), [(token, 1)]);
}

#[test]
fn a_silent_sentinel_and_a_dead_one_do_not_use_up_the_time() {
    let mut group = SentinelGroup::start_with(&Server::builder(), 1);
    group.sentinels[0].pause();
    group.sentinels[1].kill();
    let client = client_of(group.sentinel_urls());
    let token = client.hold(lock("k")).tokens[0];
    assert_eq!(held(&mut group.nodes[0].connect(), "k"), [(token, 1)]);
    group.sentinels[0].resume();
}

#[test]
fn after_the_primarys_crash_a_wait_is_granted_with_a_higher_token() {
    let mut group = SentinelGroup::start();
    let client = client_of(group.sentinel_urls());
    let first = client.hold(Acquire {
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

#[test]
fn a_long_lease_is_kept_through_a_failover_and_a_restart_of_the_primary() {
    const HOUR: i64 = 3_600_000;
    let mut group = SentinelGroup::start();
    let client = client_of(group.sentinel_urls());
    let first = client.hold(Acquire {
        lease_ms: Some(HOUR),
        ..lock("k")
    });
    let rival = || Acquire {
        grant: "rival".into(),
        ..lock("k")
    };
    let assert_kept = || {
        client.call(rival()).fails(Busy);
        client.renew("k", HOUR).ok();
    };

    let (mut sentinel, service) = (group.sentinels[0].connect(), SentinelGroup::SERVICE);
    // Sentinel drops an order that it cannot carry out within this time.
    sentinel.ok(format!("SENTINEL SET {service} failover-timeout 60000"));
    wait_until("the Sentinel takes the order", || {
        sentinel.call(format!("SENTINEL FAILOVER {service}")) == "OK"
    });
    group.wait_for_new_primary(0);
    assert_kept();
    group.wait_until_settled();
    let primary = group.primary();
    group.nodes[primary].restart();
    assert_kept();

    client.release("k").ok();
    assert!(client.hold(rival()).tokens > first.tokens);
}
