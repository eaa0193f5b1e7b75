//! A group under plain replication, in which the test chooses who follows whom.

use std::time::{Duration, Instant};

use holdfast_testkit::{Builder, Connection, Proxy, Server, wait_until};

/// Long enough that a busy machine does not pass for a lost link.
pub const TIMEOUT: i64 = 2000;
pub const LEASE: i64 = 3000;
pub const GRACE: Duration = Duration::from_millis((LEASE + TIMEOUT) as u64);

/// A node of a group of three.
pub fn node() -> Builder {
    node_with_lease(LEASE)
}

pub fn node_with_lease(lease: i64) -> Builder {
    let grace = lease + TIMEOUT;
    Server::builder().module_args(format!(
        "quorum-nodes 3 quorum-timeout-ms {TIMEOUT} max-lease-ms {lease} grace-ms {grace}"
    ))
}

pub fn acquire(key: &str, owner: &str) -> String {
    format!("LOCK.ACQUIRE {key} {owner} {LEASE}")
}

/// Node 0 starts as the primary.
pub struct Group {
    pub nodes: Vec<Server>,
    /// Every link that a node has followed a primary through, the latest last.
    links: Vec<(usize, Proxy)>,
}

impl Group {
    /// Three nodes, all clean, whose links count.
    pub fn settled() -> Self {
        Self::settled_with(&node())
    }

    pub fn settled_with(node: &Builder) -> Self {
        let group = Self::start(node, 3);
        group.settle();
        group
    }

    pub fn start(node: &Builder, nodes: usize) -> Self {
        let mut group = Self {
            nodes: (0..nodes).map(|_| node.clone().start()).collect(),
            links: Vec::new(),
        };
        (1..nodes).for_each(|replica| group.follow(replica, 0));
        (1..nodes).for_each(|replica| group.sync(replica, 0));
        group
    }

    pub fn settle(&self) {
        wait_until_clean(&self.nodes[0], GRACE);
    }

    pub fn connect(&self, node: usize) -> Connection {
        self.nodes[node].connect()
    }

    /// Through a new link. If the old one is stalled, its primary does not see it close.
    pub fn follow(&mut self, replica: usize, primary: usize) {
        let link = Proxy::start(self.nodes[primary].port());
        self.connect(replica)
            .ok(format!("REPLICAOF 127.0.0.1 {}", link.port()));
        self.links.push((replica, link));
    }

    pub fn sync(&self, replica: usize, primary: usize) {
        self.nodes[replica].wait_for_sync_with(&self.nodes[primary]);
    }

    pub fn promote(&self, node: usize) -> Connection {
        let mut c = self.connect(node);
        c.ok("REPLICAOF NO ONE");
        c
    }

    pub fn link(&self, replica: usize) -> &Proxy {
        let latest = self.links.iter().rfind(|(node, _)| *node == replica);
        &latest.expect("it is a replica").1
    }

    pub fn stall_links(&self) {
        self.links.iter().for_each(|(_, link)| link.stall());
    }

    pub fn heal_links(&self) {
        self.links.iter().for_each(|(_, link)| link.heal());
    }
}

/// For a primary whose replicas have finished loading. No field shows whether a replica is clean, but
/// each is once the grace period has passed.
pub fn wait_until_clean(primary: &Server, grace: Duration) {
    let since = Instant::now();
    let mut c = primary.connect();
    wait_until("every node is clean and every link counts", || {
        since.elapsed() >= grace && c.info_int("lock_quorum_links_counted") == 2
    });
}

pub fn reason(c: &mut Connection) -> String {
    let reason = c.info_field("lock_cannot_grant_reason");
    reason.expect("the field is always there")
}

#[track_caller]
pub fn wait_for_reason(c: &mut Connection, expected: &str) {
    wait_until(expected, || reason(c) == expected);
}

/// How often the server has run a command.
pub fn calls(c: &mut Connection, command: &str) -> i64 {
    let stats = c.call("INFO commandstats").text();
    let count = stats.split_once(&format!("cmdstat_{command}:calls="));
    count.map_or(0, |(_, rest)| {
        rest.split(',').next().unwrap().parse().unwrap()
    })
}
