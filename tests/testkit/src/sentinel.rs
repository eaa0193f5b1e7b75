//! A primary and its replicas, watched by three real Sentinels.

use std::net::Ipv4Addr;
use std::time::Duration;

use crate::{
    Builder, Connection, Proxy, Reply, Server, is_formed, source_address, wait_for, wait_until,
};

/// Sentinel's own periods are seconds long. These make a failover take about one. A replica is
/// promoted only if its INFO, which comes once a second, is under five ping periods old. The other
/// Sentinels undo a promotion that the leader has not announced within four publish periods, and the
/// leader needs that second.
const BRISK_PERIODS: &str = "SENTINEL DEBUG info-period 200 ping-period 500 ask-period 100 \
    publish-period 400 tilt-period 1000 min-link-reconnect-period 1000";

/// Long enough that a busy machine is not taken for a dead primary.
const DEFAULT_DOWN_AFTER: Duration = Duration::from_secs(2);

/// Nodes are named by their index in `nodes`; node 0 starts as the primary.
pub struct SentinelGroup {
    pub nodes: Vec<Server>,
    pub sentinels: Vec<Server>,
    /// `links[n]` is the address by which Sentinels, replicas and Sentinel's clients know node `n`.
    /// A fault on it cuts the node off from them, while its own port still answers.
    pub links: Vec<Proxy>,
    /// The Sentinels go on calling these addresses, so no other test's server may get one.
    old_links: Vec<Proxy>,
}

impl SentinelGroup {
    /// The name under which the Sentinels know the primary.
    pub const SERVICE: &str = "locks";

    /// Where the Sentinels' connections come from, by which proxies tell them from clients.
    pub const SOURCE_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 2, 1);

    /// Starts a primary with two replicas.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&Server::builder(), 2)
    }

    /// Starts a primary and `replicas` replicas, all made from `node`.
    #[track_caller]
    pub fn start_with(node: &Builder, replicas: usize) -> Self {
        Self::start_each(&vec![node.clone(); 1 + replicas])
    }

    /// Like [`start_with`](Self::start_with), with a builder for each node.
    #[track_caller]
    pub fn start_each(nodes: &[Builder]) -> Self {
        let links: Vec<_> = nodes.iter().map(|_| Proxy::without_upstream()).collect();
        let start_node = |(index, link): (usize, &Proxy)| {
            let mut builder = nodes[index]
                .clone()
                .config(format!("bind-source-addr {}", source_address(index)))
                .config("replica-announce-ip 127.0.0.1")
                .config(format!("replica-announce-port {}", link.port()));
            if index > 0 {
                builder = builder.config(format!("replicaof 127.0.0.1 {}", links[0].port()));
            }
            let server = builder.start();
            link.forward_to(server.peer_port());
            server
        };
        let sentinel = nodes[0]
            .sentinel()
            .config(format!("bind-source-addr {}", Self::SOURCE_ADDRESS))
            .config("sentinel announce-ip 127.0.0.1");
        let group = Self {
            nodes: links.iter().enumerate().map(start_node).collect(),
            sentinels: (0..3).map(|_| sentinel.clone().start()).collect(),
            links,
            old_links: Vec::new(),
        };
        group.tell_sentinels(BRISK_PERIODS);
        group.monitor(0);
        group.wait_until_formed();
        group
    }

    pub fn sentinel_urls(&self) -> Vec<String> {
        self.sentinels.iter().map(Server::url).collect()
    }

    /// The primary, once all the Sentinels name the same one.
    #[track_caller]
    pub fn primary(&self) -> usize {
        wait_for("the Sentinels agree", || self.agreed_primary())
    }

    /// Waits until all the Sentinels name a primary other than `old`, and returns it.
    #[track_caller]
    pub fn wait_for_new_primary(&self, old: usize) -> usize {
        wait_for("the Sentinels have promoted a replica", || {
            self.agreed_primary().filter(|&primary| primary != old)
        })
    }

    /// How long the primary may be silent before it is replaced.
    #[track_caller]
    pub fn set_down_after(&self, silence: Duration) {
        self.set(&format!("down-after-milliseconds {}", silence.as_millis()));
    }

    /// Swaps the primary with a replica by the FAILOVER command, and returns the new primary.
    #[track_caller]
    pub fn fail_over(&self) -> usize {
        let old = self.primary();
        let new = (old + 1) % self.nodes.len();
        let target = format!("127.0.0.1 {}", self.links[new].port());
        // Sentinel knows nothing of this command, and would undo it.
        self.tell_sentinels(&format!("SENTINEL REMOVE {}", Self::SERVICE));
        let mut c = self.nodes[old].connect();
        c.ok(format!("FAILOVER TO {target}"));
        wait_until("the failover is over", || {
            c.info_field("master_failover_state").as_deref() == Some("no-failover")
        });
        for other in (0..self.nodes.len()).filter(|&node| node != old && node != new) {
            self.nodes[other]
                .connect()
                .ok(format!("REPLICAOF {target}"));
        }
        // As Sentinel would, so that a node that restarts keeps its role.
        for node in &self.nodes {
            node.connect().ok("CONFIG REWRITE");
        }
        self.monitor(new);
        new
    }

    /// Kills a replica. At its next start it is known by a new link, and the old one stays dead.
    pub fn change_address(&mut self, node: usize) {
        let server = &mut self.nodes[node];
        server.kill();
        let link = Proxy::start(server.peer_port());
        server.append_config(&format!("replica-announce-port {}", link.port()));
        let old = std::mem::replace(&mut self.links[node], link);
        old.cut();
        self.old_links.push(old);
    }

    /// Waits until every node follows the primary and every Sentinel is ready for a failover.
    #[track_caller]
    pub fn wait_until_settled(&self) {
        wait_until("the Sentinel group has settled", || self.is_settled());
    }

    /// Waits until it has [settled](Self::wait_until_settled), and every node is in the primary's group.
    #[track_caller]
    pub fn wait_until_formed(&self) {
        wait_until("the nodes have formed their group", || self.is_formed());
    }

    pub fn is_formed(&self) -> bool {
        self.is_settled()
            && self.agreed_primary().is_some_and(|primary| {
                let others = (0..self.nodes.len()).filter(|&node| node != primary);
                is_formed(&self.nodes[primary], others.map(|node| &self.nodes[node]))
            })
    }

    pub fn is_settled(&self) -> bool {
        self.agreed_primary().is_some_and(|primary| {
            (0..self.nodes.len()).all(|node| node == primary || self.follows(node, primary))
                && self.sentinels.iter().all(|s| self.sees_all_well(s))
        })
    }

    fn follows(&self, replica: usize, primary: usize) -> bool {
        // Sentinel closes a node's connections when it changes the node's role.
        let role = Connection::try_open(self.nodes[replica].port())
            .and_then(|mut connection| connection.try_call("ROLE"));
        matches!(role, Ok(Reply::Array(role)) if role[0] == "slave"
            && role[2] == i64::from(self.links[primary].port())
            && role[3] == "connected")
    }

    fn sees_all_well(&self, sentinel: &Server) -> bool {
        let mut c = sentinel.connect();
        let mut ask = |what| c.call(format!("SENTINEL {what} {}", Self::SERVICE));
        let (primary, replicas, peers) = (ask("MASTER"), ask("REPLICAS"), ask("SENTINELS"));
        let is_sound = |replica: &Reply| {
            *replica.field("flags") == "slave" && *replica.field("master-link-status") == "ok"
        };
        *primary.field("flags") == "master"
            && replicas.items().iter().filter(|r| is_sound(r)).count() == self.nodes.len() - 1
            && peers.items().len() == self.sentinels.len() - 1
    }

    /// The node that all the Sentinels name as the primary.
    pub fn agreed_primary(&self) -> Option<usize> {
        let question = format!("SENTINEL GET-MASTER-ADDR-BY-NAME {}", Self::SERVICE);
        let opinion = |sentinel: &Server| sentinel.connect().call(&question).items()[1].text();
        let ports = Vec::from_iter(self.sentinels.iter().map(opinion));
        let is_named = |link: &Proxy| ports.iter().all(|port| *port == link.port().to_string());
        self.links.iter().position(is_named)
    }

    /// Makes the Sentinels forget all that they know, and watch this primary.
    #[track_caller]
    pub fn monitor_anew(&self, primary: usize) {
        self.tell_sentinels(&format!("SENTINEL REMOVE {}", Self::SERVICE));
        self.monitor(primary);
    }

    fn monitor(&self, primary: usize) {
        let (service, port) = (Self::SERVICE, self.links[primary].port());
        self.tell_sentinels(&format!("SENTINEL MONITOR {service} 127.0.0.1 {port} 2"));
        self.set("failover-timeout 2000 parallel-syncs 10");
        self.set_down_after(DEFAULT_DOWN_AFTER);
    }

    #[track_caller]
    fn set(&self, options: &str) {
        self.tell_sentinels(&format!("SENTINEL SET {} {options}", Self::SERVICE));
    }

    #[track_caller]
    fn tell_sentinels(&self, command: &str) {
        for sentinel in &self.sentinels {
            sentinel.connect().ok(command);
        }
    }
}
