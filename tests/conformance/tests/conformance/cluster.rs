//! Following the primary in a cluster. Node 0 serves the tag `{b}` at first, and node 1 serves `{a}`.

use holdfast_testkit::{Cluster, Direction, source_address};

use crate::support::*;

fn start(config: &str, replicas: usize) -> (Cluster, Client) {
    let cluster = Cluster::start_with(&Server::builder().config(config), 2, replicas);
    let client = Client::with(cluster_options(cluster.nodes[0].url()));
    (cluster, client)
}

pub fn move_the_slot_of_a_grant_and_a_wait(config: &str) {
    let (cluster, client) = start(config, 0);
    client.call(lock_all("g", ["{a}x", "{b}x"])).fails(Refused);
    let mut source = cluster.connect(0);
    let token = client.hold(lock("{b}k")).tokens[0];
    let waiting = queue(&client, &mut source, wait_for_lock("{b}busy"));

    let slot_move = cluster.begin_move(cluster.slot_of("{b}"), 1);
    slot_move.migrate("{b}k");
    client.renew("{b}k", LONG).ok();
    slot_move.finish();

    let mut target = cluster.connect(1);
    assert_eq!(held(&mut target, "{b}k"), [token]);
    client.release("{b}k").ok();
    target.wait_for_waiters("{b}busy", 1);
    vacate(&mut target, "{b}busy");
    waiting.reply().ok();
}

#[test]
fn a_grant_and_a_wait_follow_their_slot() {
    move_the_slot_of_a_grant_and_a_wait("");
}

#[test]
fn a_grant_and_a_watch_outlast_the_only_node_that_the_client_was_given() {
    let (mut cluster, client) = start("", 1);
    let key = "{b}k";
    let token = client.hold(lock(key)).tokens[0];
    assert_eq!(client.call(Order::NextLeader { key }).ok().token, token);
    let change = client.send(Order::NextLeader { key });
    cluster.nodes[0].kill();
    cluster.connect(2).ok("CLUSTER FAILOVER TAKEOVER");
    cluster.wait_for_promotion(2);

    client.release(key).ok();
    assert!(held(&mut cluster.connect(2), key).is_empty());
    assert_eq!(change.reply().ok().token, 0);
}

/// The old primary still answers the client, and says that the slot is its own.
#[test]
fn a_holder_leaves_a_deposed_primary() {
    let cluster = Cluster::start_with_proxies(&Server::builder(), 2, 1);
    let client = Client::with(cluster_options(cluster.nodes[0].url()));
    let key = "{b}k";
    client.hold(lock(key));
    let ways = |node| [Direction::Request, Direction::Reply].map(|way| (source_address(node), way));
    for node in 0..4 {
        let cut_off = if node == 0 { 1..4 } else { 0..1 };
        for link in [cluster.data_link(node), cluster.bus_link(node)] {
            link.stall_only(cut_off.clone().flat_map(ways).collect());
        }
    }
    let mut c = cluster.connect(2);
    c.ok("CLUSTER FAILOVER TAKEOVER");
    wait_until("the others know", || {
        (1..4).all(|node| cluster.owner_seen_by(node, cluster.slot_of(key)) == Some(2))
    });
    client.renew(key, LONG).ok();
    client.release(key).ok();
    assert!(held(&mut c, key).is_empty());
}

/// As behind NAT or in Kubernetes, only the nodes' host names lead to them.
#[test]
fn nodes_are_reached_by_host_name_if_the_cluster_prefers_that() {
    let node = Server::builder()
        .config("cluster-preferred-endpoint-type hostname\ncluster-announce-hostname localhost")
        .config("cluster-require-full-coverage no\ncluster-node-timeout 600000");
    let mut cluster = Cluster::start_with(&node, 2, 0);
    cluster.hide_address(1);
    let client = Client::with(cluster_options(cluster.nodes[0].url()));
    client.hold(lock("{b}k"));
    // So that no redirection gives the name.
    cluster.nodes[0].kill();
    let token = client.hold(lock("{a}k")).tokens[0];
    assert_eq!(held(&mut cluster.connect(1), "{a}k"), [token]);
}
