//! Asking who holds a lock.

use holdfast_testkit::Cluster;

use crate::support::*;

#[test]
fn the_holders_are_listed_oldest_first_by_the_keys_own_node() {
    let cluster = Cluster::start_with(&Server::builder(), 2, 0);
    let client = Client::with(cluster_options(cluster.nodes[0].url()));
    let (key, mut c) = ("{a}k", cluster.connect(1));
    let holders = || {
        let holders = client.call(Order::Holders { key }).ok().holders;
        Vec::from_iter(holders.into_iter().map(|it| (it.owner, it.token)))
    };
    assert_eq!(holders(), []);
    let mut share = |owner| {
        c.call(format!("LOCK.ACQUIRE {key} {owner} {LONG} SHARED"))
            .grant()
            .token
    };
    let expected = Vec::from_iter((0..120).map(|n| (format!("R{n}"), share(format!("R{n}")))));
    assert_eq!(holders(), expected);
}
