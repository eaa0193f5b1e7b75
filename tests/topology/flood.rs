//! Many connections at once on a server with I/O threads, which look at commands before the main
//! thread does. HOLDFAST_FLOOD_SECONDS makes these last longer.

use std::time::{Duration, Instant};
use std::{env, thread};

use holdfast_testkit::{Builder, Cluster, Connection, Server, start_group};
use serial_test::serial;

use crate::support;

const CONNECTIONS_OF_EACH_KIND: usize = 20;
const WRONG_NUMKEYS: [&str; 6] = ["0", "-1", "3", "1001", "two", "99999999999999999999"];

fn node() -> Builder {
    let threads = ["--io-threads", "4", "--io-threads-do-reads", "yes"];
    let durable = support::node().config("appendonly yes");
    threads.into_iter().fold(durable, Builder::arg)
}

#[test]
#[serial(busy)]
fn a_server_outlives_a_flood() {
    let pair = start_group(&node(), 2);
    flood(&pair[0], &pair[1]);
}

#[test]
#[serial(busy)]
fn a_cluster_node_outlives_a_flood() {
    // The flood can keep a node off the cores for a long time.
    let cluster = Cluster::start_with(&node().config("cluster-node-timeout 60000"), 1, 1);
    flood(&cluster.nodes[0], &cluster.nodes[1]);
}

fn flood(primary: &Server, replica: &Server) {
    replica.wait_for_sync_with(primary);
    let mut admin = primary.connect();
    let mut clients = connect(primary, &[take_two, take_one, miscount]);
    // Those that are connected stay signed in.
    for (c, _) in &mut clients {
        c.id();
    }
    // The replica may have to dial again.
    admin.ok("ACL SETUSER repl on >secret +@all");
    (replica.connect()).ok("CONFIG SET masteruser repl masterauth secret");
    admin.ok("CONFIG SET requirepass secret");
    clients.extend(connect(primary, &[miscount_before_auth]));

    let seconds = env::var("HOLDFAST_FLOOD_SECONDS").map_or(3, |text| text.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    thread::scope(|scope| {
        for (number, (mut c, round)) in clients.into_iter().enumerate() {
            scope.spawn(move || {
                while Instant::now() < end {
                    round(&mut c, &format!("{{{number}}}"));
                }
            });
        }
    });

    admin.ok(["CONFIG", "SET", "requirepass", ""]);
    assert!(admin.info_int("lock_grants") > 0);
    replica.wait_for_sync_with(primary);
    for server in [primary, replica] {
        assert_eq!(server.connect().call("DBSIZE"), 0);
    }
}

/// What one connection does again and again, on keys with a hash tag of its own.
type Round = fn(&mut Connection, &str);

fn connect(server: &Server, rounds: &[Round]) -> Vec<(Connection, Round)> {
    let each = rounds.iter().flat_map(|&r| [r; CONNECTIONS_OF_EACH_KIND]);
    each.map(|round| (server.connect(), round)).collect()
}

fn take_two(c: &mut Connection, tag: &str) {
    let reply = c.call(format!("LOCK.MACQUIRE 2 {tag}a {tag}b A 90000"));
    assert_eq!(reply.grants().len(), 2);
    for key in ["a", "b"] {
        assert_eq!(c.call(format!("LOCK.RELEASE {tag}{key} A")), 0);
    }
}

fn take_one(c: &mut Connection, tag: &str) {
    assert_eq!(
        c.call(format!("LOCK.ACQUIRE {tag} A 90000")).grant().holds,
        1
    );
    assert_eq!(c.call(format!("LOCK.RELEASE {tag} A")), 0);
}

fn miscount(c: &mut Connection, tag: &str) {
    expect_refusals(c, tag, "ERR");
}

fn miscount_before_auth(c: &mut Connection, tag: &str) {
    expect_refusals(c, tag, "NOAUTH");
}

fn expect_refusals(c: &mut Connection, tag: &str, code: &str) {
    for numkeys in WRONG_NUMKEYS {
        let request = format!("LOCK.MACQUIRE {numkeys} {tag}a {tag}b {tag}owner 90000");
        c.call(request).expect_error(code);
    }
}
