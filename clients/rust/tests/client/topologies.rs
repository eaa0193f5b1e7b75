//! Sentinel and Cluster.

use std::thread;

use holdfast_client::Client;
use holdfast_testkit::{Cluster, PATIENCE, SentinelGroup, Server};

use crate::{assert_refused, patient_client};

#[test]
fn a_service_that_the_sentinels_do_not_know_is_named() {
    let group = SentinelGroup::start_with(&Server::builder(), 0);
    let wrong = Client::sentinel([group.sentinels[1].url()], "typo", "redis://-").unwrap();
    let error = wrong.lock("k").try_acquire().unwrap_err().to_string();
    assert!(
        error.contains("\"typo\"") && error.contains("does not know"),
        "{error}"
    );
}

#[test]
fn every_key_of_a_cluster_is_reached_from_one_node() {
    let cluster = Cluster::start();
    let client = patient_client(&cluster.urls()[0]);
    assert_eq!(client.primaries().unwrap().len(), 3);
    assert_eq!(client.nodes().unwrap().len(), 6);
    // These three are on three nodes.
    for tag in ["a", "b", "c"] {
        let keys = [format!("{{{tag}}}1"), format!("{{{tag}}}2")];
        let guard = client.lock_all(&keys).acquire().unwrap();
        guard.renew(PATIENCE).unwrap();
        let mut c = cluster.connect_for(tag);
        assert_eq!(c.call("DBSIZE"), 2);
        guard.release().unwrap();
        assert_eq!(c.call("DBSIZE"), 0);
    }
    assert_refused(client.lock_all(["a", "b"]).acquire(), "CROSSSLOT");
}

#[test]
fn a_user_who_may_list_only_the_nodes_or_only_the_slots_reaches_every_key() {
    for denied in ["slots", "nodes"] {
        let user = format!("user app on >pw ~* +@all -cluster|{denied}");
        let cluster = Cluster::start_with(&Server::builder().config(user), 2, 0);
        let client = patient_client(&format!("redis://app:pw@{}", cluster.nodes[0].address()));
        for key in ["a", "b"] {
            client.lock(key).acquire().unwrap().release().unwrap();
        }
        assert!(denied == "nodes" || client.primaries().unwrap().len() == 2);
    }
}

#[test]
fn a_holder_and_a_waiter_follow_a_slot_that_moves() {
    let cluster = Cluster::start_with(&Server::builder(), 2, 0);
    let lock = patient_client(&cluster.urls()[0]).lock("k");
    let guard = lock.clone().ephemeral(PATIENCE).acquire().unwrap();
    let waiter = thread::spawn(move || lock.acquire_unbounded().unwrap());
    cluster.connect_for("k").wait_for_waiters("k", 1);

    let slot = cluster.slot_of("k");
    let moving = cluster.begin_move(slot, 1 - cluster.owner_of(slot));
    moving.migrate("k");
    guard.renew(PATIENCE).unwrap();
    moving.finish();
    let mut c = cluster.connect_for("k");
    c.wait_for_waiters("k", 1);
    assert!(c.lock_info("k").holders[0].ephemeral);
    let token = guard.token();
    guard.release().unwrap();
    assert!(waiter.join().unwrap().token() > token);
}

#[test]
fn several_keys_are_renewed_and_released_on_both_sides_of_a_half_moved_slot() {
    let cluster = Cluster::start_with(&Server::builder(), 2, 0);
    let client = Client::open(cluster.urls()[0].as_str()).unwrap();
    let guard = client.lock_all(["{b}x", "{b}y"]).acquire().unwrap();
    let moving = cluster.begin_move(cluster.slot_of("{b}"), 1);
    moving.migrate("{b}y");
    guard.renew(PATIENCE).unwrap();
    guard.release().unwrap();
    assert!((0..2).all(|node| cluster.connect(node).call("DBSIZE") == 0));
}
