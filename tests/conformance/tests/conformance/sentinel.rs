//! Following the primary under Sentinel.

use holdfast_testkit::{Direction, SentinelGroup, source_address};

use crate::support::*;

#[test]
fn a_holder_and_a_waiter_ride_out_the_primarys_crash() {
    let mut group = SentinelGroup::start();
    let client = Client::with(sentinel_options(group.sentinel_urls()));
    let mut c = group.nodes[0].connect();
    let token = client.hold(lock("k")).tokens[0];
    let waiting = queue(&client, &mut c, wait_for_lock("busy"));
    let lapsing = client.hold(unwatched(short(lock("lapsing"))));
    group.nodes[0].kill();
    let next = client.hold(named("next", wait_for_lock("lapsing")));
    assert!(next.tokens > lapsing.tokens && next.at_us > lapsing.until_us);

    let mut c = group.nodes[group.wait_for_new_primary(0)].connect();
    client.renew("k", LONG).ok();
    assert_eq!(held(&mut c, "k"), [token]);
    c.wait_for_waiters("busy", 1);
    vacate(&mut c, "busy");
    waiting.reply().ok();
}

#[test]
fn a_waiter_leaves_a_primary_that_has_gone_silent() {
    let group = SentinelGroup::start();
    let client = Client::with(resending_for(
        6_000,
        sentinel_options(group.sentinel_urls()),
    ));
    let mut c = group.nodes[0].connect();
    let waiting = queue(&client, &mut c, wait_for_lock("k"));
    group.links[0].stall();

    let mut c = group.nodes[group.wait_for_new_primary(0)].connect();
    vacate(&mut c, "k");
    let token = waiting.reply().ok().tokens[0];
    assert_eq!(held(&mut c, "k"), [token]);
}

#[test]
fn a_silent_sentinel_and_a_dead_one_do_not_use_up_the_time() {
    let mut group = SentinelGroup::start_with(&Server::builder(), 1);
    group.sentinels[0].pause();
    group.sentinels[1].kill();
    let client = Client::with(sentinel_options(group.sentinel_urls()));
    let token = client.hold(lock("k")).tokens[0];
    assert_eq!(held(&mut group.nodes[0].connect(), "k"), [token]);
    group.sentinels[0].resume();
}

/// The old primary still answers the client, with `NOQUORUM`.
#[test]
fn a_holder_and_a_waiter_leave_a_deposed_primary() {
    let group = SentinelGroup::start();
    let client = Client::with(sentinel_options(group.sentinel_urls()));
    client.hold(lock("k"));
    let waiting = queue(
        &client,
        &mut group.nodes[0].connect(),
        wait_for_lock("busy"),
    );
    let others = [
        SentinelGroup::SOURCE_ADDRESS,
        source_address(1),
        source_address(2),
    ];
    let ways = |source| [Direction::Request, Direction::Reply].map(|way| (source, way));
    group.links[0].stall_only(others.into_iter().flat_map(ways).collect());
    let release = client.send(Order::Release { grant: "k" });
    client.await_resend("k", "NOQUORUM");

    let mut c = group.nodes[group.wait_for_new_primary(0)].connect();
    release.reply().ok();
    assert!(held(&mut c, "k").is_empty());
    vacate(&mut c, "busy");
    assert_eq!(waiting.reply().ok().tokens, held(&mut c, "busy"));
}

#[test]
fn a_long_lease_is_kept_through_a_failover_and_a_restart_of_the_primary() {
    const HOUR: i64 = 3_600_000;
    let mut group = SentinelGroup::start();
    let client = Client::with(sentinel_options(group.sentinel_urls()));
    let first = client.hold(lock_for("k", HOUR));
    let rival = || named("rival", lock("k"));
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

/// The first Sentinel is cut off with the old primary, and goes on naming it.
#[test]
fn a_sentinel_that_names_a_deposed_primary_is_passed_over() {
    let mut cut_off = SentinelGroup::start_with(&Server::builder(), 1);
    let real = SentinelGroup::start_with(&Server::builder(), 0);
    cut_off.nodes[1].kill();
    let mut deposed = cut_off.nodes[0].connect();
    wait_until("it refuses", || deposed.info_int("lock_can_grant") == 0);
    let sentinels = [
        &cut_off.sentinels[0],
        &real.sentinels[0],
        &real.sentinels[1],
    ];
    for request in [lock("tried"), wait_at_most("awaited", 20_000)] {
        let client = Client::with(sentinel_options(sentinels.map(Server::url)));
        let (key, asked_at) = (request.grant.clone(), now());
        let grant = client.hold(request);
        assert_eq!(held(&mut real.nodes[0].connect(), &key), grant.tokens);
        assert!(grant.at_us < asked_at + 15_000 * MS, "it sat out its wait");
    }
}

#[test]
fn a_sentinel_in_place_of_a_server_is_named() {
    let group = SentinelGroup::start_with(&Server::builder(), 0);
    let reply = Client::try_once(options([group.sentinels[0].url()]), lock("k"));
    assert_mentions(&reply.fails(Refused), "Sentinel");
}
