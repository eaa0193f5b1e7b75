//! Rule 9, in a cluster. Node 0 serves the tag `{b}` at first, and node 1 serves `{a}`.

use holdfast_testkit::Cluster;

use crate::support::*;

fn start(config: &str, replicas: usize) -> (Cluster, Client) {
    let cluster = Cluster::start_with(&Server::builder().config(config), 2, replicas);
    let urls = [cluster.nodes[0].url()];
    let client = Client::with(Connect {
        cluster: Some(true),
        ..options(urls)
    });
    (cluster, client)
}

#[test]
fn each_key_is_locked_on_its_own_node_and_keys_of_two_slots_are_refused() {
    let (cluster, client) = start("", 0);
    for key in ["{a}k", "{b}k"] {
        let token = client.hold(lock(key)).tokens[0];
        assert_eq!(held(&mut cluster.connect_for(key), key), [(token, 1)]);
        assert_eq!(
            client.call(Order::Holders { key }).ok().holders[0].token,
            token
        );
    }
    let several = |keys: [&str; 2]| Acquire {
        keys: keys.map(String::from).into(),
        ..lock("g")
    };
    client.call(several(["{a}x", "{b}x"])).fails(Refused);
    client.hold(several(["{a}x", "{a}y"]));
    client.release("g").ok();
}

/// A node that does not know its own address redirects to an empty host.
#[test]
fn a_grant_and_a_wait_follow_their_slot_whether_or_not_a_redirection_names_the_host() {
    for config in ["", "cluster-preferred-endpoint-type unknown-endpoint"] {
        let (cluster, client) = start(config, 0);
        let mut source = cluster.connect(0);
        let token = client.hold(lock("{b}k")).tokens[0];
        occupy(&mut source, "{b}busy");
        let waiting = client.send(wait_for_lock("{b}busy"));
        source.wait_for_waiters("{b}busy", 1);

        let slot_move = cluster.begin_move(cluster.slot_of("{b}"), 1);
        slot_move.migrate("{b}k");
        client.renew("{b}k", LONG).ok();
        slot_move.finish();

        let mut target = cluster.connect(1);
        assert_eq!(held(&mut target, "{b}k"), [(token, 1)]);
        client.release("{b}k").ok();
        target.wait_for_waiters("{b}busy", 1);
        vacate(&mut target, "{b}busy");
        waiting.reply().ok();
    }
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
    assert_eq!(held(&mut cluster.connect(2), key), []);
    assert_eq!(change.reply().ok().token, 0);
}
