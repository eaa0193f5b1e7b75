//! Each alert fires on its fault, and not before. rules.yml has the cases that need the real durations.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use holdfast_testkit::{Connection, FakeClock, Server, build_debug_module};

use crate::stack::{RULES, Stack, lock_and_release, node, repeat_until, trio};

/// A group in which a client locks and releases all the time.
struct Watched {
    stack: Stack,
    client: Connection,
}

impl Watched {
    /// Returns once no alert is so much as pending. The first server is the primary.
    fn healthy(servers: &[&Server]) -> Self {
        let mut client = servers[0].connect();
        let stack = Stack::watch(servers.iter().copied(), || lock_and_release(&mut client));
        let mut watched = Self { stack, client };
        watched.is_quiet();
        watched
    }

    /// The summary of each alert in one of these states.
    fn alerts(&self, states: &[&str]) -> BTreeMap<String, String> {
        let data = self.stack.api("alerts", &[]);
        let all = data["alerts"].as_array().unwrap().iter();
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        all.filter(|it| states.iter().any(|&state| it["state"] == state))
            .map(|it| (&it["labels"]["alertname"], &it["annotations"]["summary"]))
            .map(|(name, summary)| (text(name), text(summary)))
            .collect()
    }

    #[track_caller]
    fn is_quiet(&mut self) {
        repeat_until("no alert is pending", || {
            lock_and_release(&mut self.client);
            self.alerts(&["pending", "firing"]).is_empty()
        });
    }

    /// Waits until these alerts fire, and no others. Returns the first one's summary.
    #[track_caller]
    fn fires(&mut self, names: &[&str]) -> String {
        self.fires_while(names, |_| {})
    }

    #[track_caller]
    fn fires_while(&mut self, names: &[&str], mut fault: impl FnMut(&mut Connection)) -> String {
        let mut firing = BTreeMap::new();
        repeat_until(&format!("just {names:?} fire"), || {
            fault(&mut self.client);
            firing = self.alerts(&["firing"]);
            println!("firing: {:?}", firing.keys());
            firing.len() == names.len() && names.iter().all(|&name| firing.contains_key(name))
        });
        firing[names[0]].clone()
    }
}

/// For a fault that one step of a client shows, on a lone server, among calls that go well.
#[track_caller]
fn fires_on_calls(names: &[&str], mut fault: impl FnMut(&mut Connection)) {
    let server = node().start();
    Watched::healthy(&[&server]).fires_while(names, |c| {
        lock_and_release(c);
        fault(c);
    });
}

/// It has opted out of groups, so each of its faults fires only the alerts that are about roles.
fn pair() -> (Server, Server) {
    let node = node().module_args("quorum-nodes 1");
    let primary = node.clone().start();
    let replica = node.replica_of(&primary).start();
    replica.wait_for_sync_with(&primary);
    (primary, replica)
}

#[test]
fn a_replica_dies_and_then_its_exporter() {
    let (primary, mut replica) = pair();
    let mut group = Watched::healthy(&[&primary, &replica]);
    replica.kill();
    let summary = group.fires(&["HoldfastNodeDown"]);
    assert!(summary.starts_with(&group.stack.exporters[1].address()));
    replica.restart();
    group.is_quiet();
    group.stack.exporters.pop();
    group.fires(&["HoldfastNodeDown"]);
}

#[test]
fn a_server_restarts_without_the_module() {
    let mut server = node().start();
    let mut group = Watched::healthy(&[&server]);
    server.restart_with(|server| server.without_module());
    group.fires(&["HoldfastNoMetrics"]);
}

#[test]
fn the_primary_dies_and_nothing_fails_over() {
    let (mut primary, replica) = pair();
    let mut group = Watched::healthy(&[&primary, &replica]);
    primary.kill();
    group.fires(&["HoldfastNoPrimary", "HoldfastNodeDown"]);
    replica.connect().ok("REPLICAOF NO ONE");
    group.fires(&["HoldfastNodeDown"]);
}

#[test]
fn a_replica_is_promoted_beside_its_primary() {
    let (primary, replica) = pair();
    let mut group = Watched::healthy(&[&primary, &replica]);
    replica.connect().ok("REPLICAOF NO ONE");
    let summary = group.fires(&["HoldfastTwoPrimaries"]);
    assert_eq!(summary, "Group locks has 2 primaries");
}

#[test]
fn the_primary_is_told_to_evict() {
    let server = node().start();
    let mut group = Watched::healthy(&[&server]);
    (group.client).ok("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru");
    let summary = group.fires(&["HoldfastCannotGrant"]);
    assert!(summary.ends_with("grants no lock: eviction"), "{summary}");
    group.client.ok("CONFIG SET maxmemory-policy noeviction");
    group.is_quiet();
}

#[test]
fn one_node_of_three_dies() {
    let mut nodes = trio();
    let mut group = Watched::healthy(&[&nodes[0], &nodes[1], &nodes[2]]);
    nodes[2].kill();
    group.fires_while(
        &["HoldfastNoSpareNode", "HoldfastNodeDown"],
        lock_and_release,
    );
}

#[test]
fn a_replica_may_not_follow_until_its_user_is_mended() {
    let primary = node()
        .config("user copier on >pw +psync +replconf +ping")
        .start();
    let mut group = Watched::healthy(&[&primary]);
    let replica = node().config("masteruser copier\nmasterauth pw");
    let _replica = replica.replica_of(&primary).start();
    let summary = group.fires(&["HoldfastReplicaNotJoined"]);
    assert!(summary.ends_with("says replica-not-joined"), "{summary}");
    group.client.ok("ACL SETUSER copier +lock.follow");
    // A pair with no witness stops when its replica does.
    group.fires(&["HoldfastNoSpareNode"]);
}

#[test]
fn the_replicas_stop_confirming() {
    let nodes = trio();
    let mut group = Watched::healthy(&[&nodes[0]]);
    group.client.ok("CONFIG SET lock.quorum-timeout-ms 50");
    nodes[1..].iter().for_each(Server::pause);
    group.fires_while(&["HoldfastQuorumErrors", "HoldfastCannotGrant"], |c| {
        c.call("LOCK.ACQUIRE k A 1000");
    });
}

#[test]
fn the_replicas_confirm_late() {
    let nodes = trio();
    let mut group = Watched::healthy(&[&nodes[0]]);
    group.fires_while(&["HoldfastSlowConfirmations"], |c| {
        nodes[1..].iter().for_each(Server::pause);
        c.send("LOCK.ACQUIRE k A 1000");
        thread::sleep(Duration::from_millis(150));
        nodes[1..].iter().for_each(Server::resume);
        c.receive();
        c.call("LOCK.RELEASE k A");
    });
}

#[test]
fn holders_never_release() {
    fires_on_calls(&["HoldfastLeasesLapsing"], |c| {
        c.call("LOCK.ACQUIRE k A 5").grant();
    });
}

#[test]
fn a_clean_up_job_deletes_held_locks() {
    fires_on_calls(&["HoldfastLocksLost", "HoldfastLocksDestroyed"], |c| {
        c.pipeline(["LOCK.ACQUIRE k A 90000", "DEL k"]);
        c.call("LOCK.RENEW k A 90000").expect_error("NOTHELD");
    });
}

#[test]
fn five_holders_lose_their_locks_to_a_flush() {
    let server = node().start();
    let mut group = Watched::healthy(&[&server]);
    (group.client).pipeline(["LOCK.MACQUIRE 5 a b c d e A 90000", "FLUSHDB"]);
    group.fires(&["HoldfastLocksDestroyed"]);
}

#[test]
fn five_leases_run_out_together() {
    let server = node().start();
    let mut group = Watched::healthy(&[&server]);
    group.client.call("LOCK.MACQUIRE 5 a b c d e A 5").grants();
    group.fires(&["HoldfastBurstOfLapses"]);
}

#[test]
fn a_holder_is_stuck() {
    fires_on_calls(&["HoldfastWaitsTimingOut"], |c| {
        c.call("LOCK.ACQUIRE k stuck 90000").grant();
        assert!(c.call("LOCK.ACQUIRE k B 90000 WAIT 5").is_nil());
    });
}

#[test]
fn two_owners_take_keys_in_opposite_orders() {
    let server = node().start();
    let (mut group, mut a) = (Watched::healthy(&[&server]), server.connect());
    a.pipeline(["LOCK.ACQUIRE x A 600000", "LOCK.ACQUIRE y B 600000"]);
    a.send("LOCK.ACQUIRE y A 600000 WAIT 600000 DETECT");
    group.client.wait_for_waiters("y", 1);
    group.fires_while(&["HoldfastDeadlocks"], |b| {
        let reply = b.call("LOCK.ACQUIRE x B 600000 WAIT 600000 DETECT");
        reply.expect_error("DEADLOCK");
    });
}

#[test]
fn a_queue_takes_most_of_the_connections() {
    let server = node().config("maxclients 40").start();
    let mut group = Watched::healthy(&[&server]);
    group.client.call("LOCK.ACQUIRE k A 600000").grant();
    let waiters = Vec::from_iter((0..21).map(|n| {
        let mut waiter = server.connect();
        waiter.send(format!("LOCK.ACQUIRE k W{n} 600000 WAIT 600000"));
        waiter
    }));
    group.fires(&["HoldfastTooManyWaiters"]);
    drop(waiters);
    group.is_quiet();
}

#[test]
fn the_clock_steps_forward() {
    let clock = FakeClock::new(0);
    let server = clock.drive(node()).start();
    let mut group = Watched::healthy(&[&server]);
    clock.set(&server, 3600);
    group.fires(&["HoldfastClockStepped"]);
}

#[test]
fn a_clock_that_was_an_hour_fast_is_put_right() {
    let clock = FakeClock::new(3600);
    let server = clock.drive(node()).start();
    let mut group = Watched::healthy(&[&server]);
    clock.set(&server, 0);
    group.fires(&["HoldfastFloorAhead"]);
}

#[test]
fn the_module_panics() {
    let server = node().module(build_debug_module()).may_panic().start();
    let mut group = Watched::healthy(&[&server]);
    group.client.call("LOCK.PANIC").expect_error("ERR");
    group.fires(&["HoldfastPanicked"]);
}

#[test]
fn each_alert_says_what_to_do_and_has_both_kinds_of_test() {
    let rules = Vec::from_iter(RULES.split("- alert: ").skip(1));
    assert!(!rules.is_empty());
    for rule in rules {
        let name = rule.lines().next().unwrap();
        assert!(rule.contains("description: "), "{name}");
        assert!(
            include_str!("alerts.rs").contains(&format!("&[\"{name}\"")),
            "{name}"
        );
        assert!(include_str!("rules.yml").contains(name), "{name}");
    }
}
