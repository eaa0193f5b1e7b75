//! What faults and operators do to any kind of deployment.

use std::time::Duration;

use holdfast_testkit::{Cluster, Connection, Proxy, Reply, SentinelGroup, Server, Status};
use rand::seq::IndexedRandom;

/// How long a primary may be silent before it is replaced.
pub const DETECTION_MS: u64 = 700;
pub const SHARDS: usize = 3;
const REPLY_TIMEOUT: Duration = Duration::from_secs(2);

/// Nodes are named by their index.
pub enum Deployment {
    Lone(Proxy, Vec<Server>),
    Sentinel(SentinelGroup),
    Cluster(Cluster),
}

impl Deployment {
    pub fn nodes(&self) -> &[Server] {
        match self {
            Self::Lone(_, nodes) => nodes,
            Self::Sentinel(group) => &group.nodes,
            Self::Cluster(cluster) => &cluster.nodes,
        }
    }

    pub fn node_mut(&mut self, node: usize) -> &mut Server {
        match self {
            Self::Lone(_, nodes) => &mut nodes[node],
            Self::Sentinel(group) => &mut group.nodes[node],
            Self::Cluster(cluster) => &mut cluster.nodes[node],
        }
    }

    pub fn sentinels(&self) -> &[Server] {
        match self {
            Self::Sentinel(group) => &group.sentinels,
            _ => &[],
        }
    }

    /// The address by which the node is announced, and through which clients and replicas reach it.
    pub fn link(&self, node: usize) -> &Proxy {
        self.proxies(node)[0]
    }

    /// Every proxy through which other servers reach the node.
    pub fn proxies(&self, node: usize) -> Vec<&Proxy> {
        match self {
            Self::Lone(link, _) => vec![link],
            Self::Sentinel(group) => vec![&group.links[node]],
            Self::Cluster(cluster) => vec![cluster.data_link(node), cluster.bus_link(node)],
        }
    }

    /// Each primary with its replicas, in no order of roles.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let groups = if let Self::Cluster(_) = self {
            SHARDS
        } else {
            1
        };
        let group = |first| (first..self.nodes().len()).step_by(groups).collect();
        (0..groups).map(group).collect()
    }

    /// The primary that serves `key`, and then its replicas. The deployment must have settled.
    pub fn group_for(&self, key: &str) -> Vec<usize> {
        let primary = match self {
            Self::Lone(..) => 0,
            Self::Sentinel(group) => group.primary(),
            Self::Cluster(cluster) => cluster.owner_of(cluster.slot_of(key)),
        };
        let group = self.groups().into_iter().find(|it| it.contains(&primary));
        let mut group = group.expect("every node is in a group");
        group.sort_by_key(|&node| node != primary);
        group
    }

    /// The one that was promoted last, by their own account. A deposed one may not know it yet.
    pub fn primary_among(&self, nodes: &[usize]) -> Option<usize> {
        let claim = |&node: &usize| {
            let status = self.status(node).filter(|it| it.is("role", "master"))?;
            let epoch = status.field("lock_epoch")?.parse::<u64>().ok()?;
            Some((epoch, node))
        };
        nodes.iter().filter_map(claim).max().map(|(_, node)| node)
    }

    pub fn status(&self, node: usize) -> Option<Status> {
        Status::ask(&mut self.connect(node)?)
    }

    /// Nothing from a node that is down, hangs, or closes its connections as it changes its role.
    pub fn ask(&self, node: usize, command: &str) -> Option<Reply> {
        self.connect(node)?.try_call(command).ok()
    }

    fn connect(&self, node: usize) -> Option<Connection> {
        let mut connection = Connection::try_open(self.nodes()[node].port()).ok()?;
        connection.set_timeout(REPLY_TIMEOUT);
        Some(connection)
    }

    /// Asks for a planned failover, and tells whether one was begun. Sentinel chooses its own replica.
    pub fn fail_over(&self, replica: usize) -> bool {
        let reply = match self.sentinels().choose(&mut rand::rng()) {
            Some(it) => Some((it.connect()).call(["SENTINEL", "FAILOVER", SentinelGroup::SERVICE])),
            None => self.ask(replica, "CLUSTER FAILOVER"),
        };
        reply.is_some_and(|reply| reply == "OK")
    }

    /// Kills the node. At its next start it has another address.
    pub fn change_address(&mut self, node: usize) {
        match self {
            Self::Lone(..) => unreachable!("nothing would tell its clients"),
            Self::Sentinel(group) => group.change_address(node),
            Self::Cluster(cluster) => cluster.change_address(node),
        }
    }

    /// Under Sentinel, makes a node that is down follow `primary` at its next start.
    pub fn point_at(&self, node: usize, primary: usize) {
        if let Self::Sentinel(group) = self {
            let port = group.links[primary].port();
            group.nodes[node].append_config(&format!("replicaof 127.0.0.1 {port}"));
        }
    }

    /// Starts a node that has lost its disk as a new replica of `primary`. The others must be running.
    pub fn readmit(&mut self, node: usize, primary: usize) {
        self.point_at(node, primary);
        self.node_mut(node).restart();
        if let Self::Cluster(cluster) = self {
            cluster.readmit(node, primary);
        }
    }

    /// By default a server waits 5 s before a full sync. To save time, only some rounds do.
    pub fn set_sync_delay_for(&self, round: usize) {
        let setting = format!(
            "repl-diskless-sync-delay {}",
            if round % 10 == 1 { 5 } else { 0 }
        );
        for (node, server) in self.nodes().iter().enumerate() {
            server.append_config(&setting);
            self.ask(node, &format!("CONFIG SET {setting}"));
        }
    }

    /// Each server's name and log. A node is named by its own port, and then by its present link's.
    pub fn logs(&self) -> Vec<(String, String)> {
        let name =
            |node, it: &Server| format!("node{node}-{}-{}", it.port(), self.link(node).port());
        let nodes = self.nodes().iter().enumerate();
        let nodes = nodes.map(|(node, it)| (name(node, it), it.log()));
        let sentinels = self.sentinels().iter();
        let sentinels = sentinels.map(|it| (format!("sentinel-{}", it.port()), it.log()));
        nodes.chain(sentinels).collect()
    }
}
