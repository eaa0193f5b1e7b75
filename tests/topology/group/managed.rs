//! Failovers by Sentinel.

use std::time::Duration;

use holdfast_testkit::SentinelGroup;

use crate::support::*;

fn assert_kept_when_the_primary_dies(replicas: usize) {
    let mut group = SentinelGroup::start_with(&node(), replicas);
    let token = hold(&group.nodes[0], "k");
    group.nodes[0].kill();
    let primary = &group.nodes[group.wait_for_new_primary(0)];
    assert_kept(primary, "k", token);
    let mut b = queue_up(primary, "k", wait_to_acquire("k", "B"));
    assert_eq!(primary.connect().call("LOCK.RELEASE k A"), 0);
    assert!(b.receive().grant().token > token);
}

#[test]
fn a_pair_keeps_its_lock_when_the_primary_dies() {
    assert_kept_when_the_primary_dies(1);
}

#[test]
fn a_trio_keeps_its_lock_when_the_primary_dies() {
    assert_kept_when_the_primary_dies(2);
}

/// Sentinel does not tell the old primary, which goes on as one for several seconds.
#[test]
fn after_sentinel_failover_only_the_new_primary_grants() {
    let group = SentinelGroup::start_with(&node(), 2);
    group.set_down_after(Duration::from_secs(60));
    let token = hold(&group.nodes[0], "k");
    let mut sentinel = group.sentinels[0].connect();
    sentinel.ok(["SENTINEL", "FAILOVER", SentinelGroup::SERVICE]);
    let primary = &group.nodes[group.wait_for_new_primary(0)];
    assert_kept(primary, "k", token);
    hold(primary, "new");
    set_timeout(&group.nodes[0], SHORT_TIMEOUT);
    let stale = group.nodes[0].connect().try_call(acquire("new", "B"));
    assert!(stale.ok().is_none_or(|reply| reply.error_code().is_some()));
}
