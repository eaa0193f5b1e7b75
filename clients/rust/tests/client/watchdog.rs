//! What one grant, or the caller's hook, can do to the others.

use std::panic::{RefUnwindSafe, UnwindSafe};

use holdfast_client::{Client, EventKind, Guard, Lock};
use holdfast_testkit::{Cluster, PATIENCE, Server};

use crate::{SHORT_LEASE, assert_lost, patient_client, start};

#[test]
fn a_loss_among_many_and_a_hook_that_panics_cost_the_others_nothing() {
    let (_server, client, mut c) = start();
    let client = client.on_event(|event| assert!(!matches!(event.kind, EventKind::Loss(_))));
    let lock = |key: i32| client.lock(key.to_string()).lease(SHORT_LEASE * 2);
    let mut guards = Vec::from_iter((0..40).map(|key| lock(key).acquire().unwrap()));
    c.call("LOCK.BREAK 20 ALL");
    assert_lost(guards.remove(20).wait_for_loss(PATIENCE), "NOTHELD");
    assert_eq!(guards[0].wait_for_loss(SHORT_LEASE * 2), None);
    assert!(guards.iter().all(|guard| guard.check().is_ok()));
    assert_eq!(c.call("DBSIZE"), 39);
}

#[test]
fn a_silent_node_delays_no_renewal_on_another() {
    let builder = Server::builder().config("cluster-require-full-coverage no");
    let cluster = Cluster::start_with(&builder, 2, 0);
    let client = patient_client(&cluster.urls()[0]);
    let take = |key: String| client.lock(key).lease(SHORT_LEASE * 2).acquire().unwrap();
    let silent = cluster.owner_of(cluster.slot_of("a"));
    assert_ne!(cluster.owner_of(cluster.slot_of("b")), silent);
    let doomed = Vec::from_iter((0..40).map(|n| take(format!("{{a}}{n}"))));
    let healthy = take("b".to_owned());
    cluster.nodes[silent].pause();
    assert_lost(doomed[39].wait_for_loss(PATIENCE), "not renewed");
    assert_eq!(healthy.wait_for_loss(SHORT_LEASE), None);
    cluster.nodes[silent].resume();
}

const _: fn() = || {
    fn can_be_shared<T: Send + Sync + UnwindSafe + RefUnwindSafe>() {}
    can_be_shared::<(Client, Lock, Guard)>();
};
