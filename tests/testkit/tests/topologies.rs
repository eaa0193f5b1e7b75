//! The kit's proxy, Sentinel group, Cluster and clock do what they say, on servers without the module.

use std::net::Ipv4Addr;

use holdfast_testkit::{
    Builder, Cluster, Connection, Direction, FakeClock, Proxy, SentinelGroup, Server, wait_until,
};

fn plain() -> Builder {
    Server::builder().without_module()
}

#[test]
fn a_dropped_reply_follows_a_command_that_ran() {
    let server = plain().start();
    let proxy = Proxy::start(server.port());
    proxy.drop_next_reply();
    assert!(Connection::open(proxy.port()).try_call("INCR n").is_err());
    assert_eq!(Connection::open(proxy.port()).call("INCR n"), 2);
    assert_eq!(proxy.replies_dropped(), 1);
}

#[test]
fn healing_delivers_what_a_stall_held_unless_the_link_was_cut() {
    let server = plain().start();
    let proxy = Proxy::start(server.port());
    let mut c = Connection::open(proxy.port());
    proxy.stall();
    c.send("INCR n");
    assert!(server.connect().call("GET n").is_nil());
    proxy.heal();
    assert_eq!(c.receive(), 1);

    proxy.stall();
    c.send("INCR n");
    proxy.cut();
    proxy.heal();
    assert!(c.try_receive().is_err());
    assert_eq!(server.connect().call("GET n"), "1");
}

#[test]
fn a_stall_can_hold_replies_back_and_let_requests_through() {
    let server = plain().start();
    let proxy = Proxy::start(server.port());
    let mut c = Connection::open(proxy.port());
    proxy.stall_only(vec![(Ipv4Addr::LOCALHOST, Direction::Reply)]);
    c.send("INCR n");
    wait_until("the command has run", || {
        server.connect().call("GET n") == "1"
    });
    assert!(!c.has_input());
    proxy.stall_only(Vec::new());
    assert_eq!(c.receive(), 1);
    proxy.close_from(Ipv4Addr::LOCALHOST);
    assert!(c.try_call("PING").is_err());
}

#[test]
fn a_sentinel_group_fails_over_on_request_and_after_a_crash() {
    let mut group = SentinelGroup::start_with(&plain(), 2);
    group.nodes[0].connect().ok("SET k v");
    let second = group.fail_over();
    group.wait_until_settled();
    group.nodes[second].kill();
    let third = group.wait_for_new_primary(second);
    group.nodes[second].restart();
    group.wait_until_settled();
    assert_eq!(group.nodes[third].connect().call("GETDEL k"), "v");
}

#[test]
fn a_sentinel_group_fails_over_with_mutual_tls() {
    let mut group = SentinelGroup::start_with(&plain().mutual_tls(), 1);
    assert!(
        Connection::open(group.links[0].port())
            .try_call("PING")
            .is_err()
    );
    group.nodes[0].connect().ok("SET k v");
    group.nodes[1].wait_for_sync_with(&group.nodes[0]);
    group.nodes[0].kill();
    assert_eq!(group.wait_for_new_primary(0), 1);
    assert_eq!(group.nodes[1].connect().call("GETDEL k"), "v");
}

#[test]
fn a_cluster_takes_back_a_node_that_lost_its_disk() {
    let mut cluster = Cluster::start_with(&plain(), 3, 1);
    cluster.nodes[3].lose_disk();
    cluster.nodes[3].restart();
    cluster.readmit(3, 0);
    wait_until("it is a replica again", || cluster.replicas_of(0) == [3]);
    cluster.wait_until_settled();
}

#[test]
fn a_node_is_found_at_its_new_address() {
    let mut group = SentinelGroup::start_with(&plain(), 1);
    let old_port = group.links[1].port();
    group.change_address(1);
    group.nodes[1].restart();
    group.wait_until_settled();
    group.nodes[0].kill();
    assert_eq!(group.wait_for_new_primary(0), 1);
    assert_ne!(group.links[1].port(), old_port);

    let mut cluster = Cluster::start_with_proxies(&plain(), 3, 0);
    cluster.change_address(0);
    cluster.nodes[0].restart();
    let address = format!(":{}", cluster.announced_port(0));
    wait_until("redirections name the new address", || {
        let moved = cluster.connect(1).call("GET b").expect_error("MOVED");
        moved.ends_with(&address)
    });
}

#[test]
fn a_cluster_moves_slots_and_replaces_an_isolated_primary() {
    let cluster = Cluster::start_with_proxies(&plain().config("cluster-node-timeout 3000"), 3, 1);
    let slot = cluster.slot_of("b");
    cluster.connect(0).ok("SET b v");
    cluster.move_slot(slot, 1);
    if cluster.has_atomic_moves() {
        cluster.move_slot_atomically(slot, 2);
    }
    let primary = cluster.owner_of(slot);
    let replica = cluster.replicas_of(primary)[0];
    cluster.nodes[replica].wait_for_sync_with(&cluster.nodes[primary]);
    cluster.isolate(primary);
    cluster.wait_for_promotion(replica);
    cluster.heal();
    cluster.wait_until_settled();
    assert_eq!(cluster.owner_of(slot), replica);
    assert_eq!(cluster.connect_for("b").call("GET b"), "v");
}

#[test]
fn a_fake_clock_steps_a_running_server() {
    let clock = FakeClock::new(0);
    let server = clock.drive(plain()).start();
    let mut c = server.connect();
    let mut seconds = || c.call("TIME").texts()[0].parse::<u64>().unwrap();
    let before = seconds();
    clock.set(&server, -3600);
    assert!((before - 3600..before - 3000).contains(&seconds()));
}
