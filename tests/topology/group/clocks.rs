//! A lease keeps its true length, and tokens rise, whichever node's wall clock is wrong.

use std::time::Instant;

use holdfast_testkit::{FakeClock, Server, wait_until};

use super::rig::*;
use crate::support::*;

/// In seconds. It is longer than the lease.
const HOUR: i64 = 3600;

/// A's grant of `k`.
struct Lease {
    token: i64,
    sent: Instant,
    granted: Instant,
}

impl Lease {
    fn take(primary: &Server) -> Self {
        let (sent, token) = (Instant::now(), hold(primary, "k"));
        let granted = Instant::now();
        Self {
            token,
            sent,
            granted,
        }
    }

    #[track_caller]
    fn assert_true_length(&self, primary: &Server) {
        assert_kept(primary, "k", self.token);
        let left_since = |start: Instant| LONG - start.elapsed().as_millis() as i64;
        // A delayed message makes a lease longer, and clocks within 10 ms are taken to agree.
        let most = left_since(self.granted) + 5000;
        let ttl = primary.connect().lock_info("k").holders[0].ttl_ms;
        let least = left_since(self.sent) - 20;
        assert!((least..=most).contains(&ttl), "{ttl} of {least} to {most}");
    }
}

#[test]
fn the_primarys_clock_steps_and_a_replica_then_takes_over() {
    for step in [HOUR, -HOUR] {
        let clock = FakeClock::new(0);
        let mut trio = Group::start_each(&[clock.drive(node()), node(), node()]);
        let lease = Lease::take(&trio[0]);
        let mut waiter = queue_up(&trio[0], "k", wait_to_acquire("k", "W"));
        clock.set(&trio[0], step);
        lease.assert_true_length(&trio[0]);
        assert_eq!(info(&trio[0], "clock_steps"), "1");
        assert!(!waiter.has_input(), "{:?}", waiter.receive());
        let last = assert_free(&trio[0], "last");
        lease.assert_true_length(trio.fail_over());
        assert!(assert_free(&trio[1], "last") > last);
    }
}

#[test]
fn a_replicas_clock_steps_and_it_is_then_promoted() {
    for step in [HOUR, -HOUR] {
        let clock = FakeClock::new(0);
        let mut pair = Group::start_each(&[node(), clock.drive(node())]);
        let lease = Lease::take(&pair[0]);
        pair[0].kill();
        clock.set(&pair[1], step);
        lease.assert_true_length(pair.fail_over());
    }
}

#[test]
fn two_nodes_whose_clocks_disagree_swap_roles() {
    let clock = FakeClock::new(HOUR);
    let mut pair = Group::start_each(&[node(), clock.drive(node())]);
    let lease = Lease::take(&pair[0]);
    let mut last = lease.token;
    for primary in [1, 0, 1] {
        pair.hand_over(primary);
        lease.assert_true_length(&pair[primary]);
        let token = assert_free(&pair[primary], "last");
        assert!(token > last);
        last = token;
        pair.wait_until_formed(primary, &[1 - primary]);
    }
}

#[test]
fn a_lagging_replica_with_a_slow_clock_is_promoted() {
    let clock = FakeClock::new(-HOUR);
    let mut trio = Group::start_each(&[node(), clock.drive(node()), node()]);
    trio.link(1).cut();
    let lease = Lease::take(&trio[0]);
    lease.assert_true_length(trio.fail_over());
}

#[test]
fn every_clock_steps_while_every_node_is_down() {
    let clock = FakeClock::new(0);
    let mut pair = Group::start(&clock.drive(node()), 2);
    let lease = Lease::take(&pair[0]);
    (0..2).for_each(|node| pair[node].kill());
    clock.set(&clock.drive(node()).start(), HOUR);
    (0..2).for_each(|node| pair[node].restart());
    lease.assert_true_length(&pair[0]);
}

#[test]
fn a_step_on_a_primary_that_is_cut_off_frees_nothing() {
    let clock = FakeClock::new(0);
    let pair = Group::start_each(&[clock.drive(node()), node()]);
    let lease = Lease::take(&pair[0]);
    pair.cut_links();
    clock.set(&pair[0], HOUR);
    let mut c = pair[0].connect();
    wait_until("the key has expired", || c.call("EXISTS k") == 0);
    let mut b = block(&pair[0], &acquire("k", "B"));
    pair.heal_links();
    assert!(b.receive().is_nil());
    lease.assert_true_length(&pair[0]);
}
