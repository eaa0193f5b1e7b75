//! Rule 9, under Sentinel.

use holdfast_testkit::SentinelGroup;

use crate::support::*;

pub fn client_of(urls: Vec<String>) -> Client {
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
    group.nodes[1..]
        .iter()
        .for_each(|it| it.wait_for_sync_with(&group.nodes[0]));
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
    group.nodes[1..]
        .iter()
        .for_each(|it| it.wait_for_sync_with(&group.nodes[0]));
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
