//! A real Cluster: who serves what, failovers and partitions.

use std::ops::RangeInclusive;

use crate::port::CLUSTER_BUS_OFFSET;
use crate::{
    Builder, Connection, Proxy, Reply, Server, is_formed, source_address, wait_for, wait_until,
};

const SLOTS: usize = 16_384;

/// Nodes are named by their index in `nodes`. The first primaries come first, then their replicas
/// in the same order.
pub struct Cluster {
    pub nodes: Vec<Server>,
    pub(crate) ids: Vec<String>,
    /// Empty unless the cluster was started with proxies.
    links: Vec<Links>,
    /// Nodes may go on calling these addresses, so no other test's server may get one.
    old_links: Vec<Links>,
}

/// The ways in to one node.
struct Links {
    data: Proxy,
    bus: Proxy,
}

impl Links {
    fn new() -> Self {
        let (data, bus) = (Proxy::without_upstream(), Proxy::without_upstream());
        Self { data, bus }
    }

    fn announcement(&self) -> String {
        let (data, bus) = (self.data.port(), self.bus.port());
        format!("cluster-announce-port {data}\ncluster-announce-bus-port {bus}")
    }

    fn forward_to(&self, server: &Server) {
        self.data.forward_to(server.port());
        self.bus.forward_to(server.port() + CLUSTER_BUS_OFFSET);
    }
}

/// One line of CLUSTER NODES.
#[derive(PartialEq)]
struct Member {
    primary: Option<usize>,
    slots: Vec<RangeInclusive<u16>>,
    epoch: u64,
    healthy: bool,
}

impl Cluster {
    /// Starts three primaries, each with a replica.
    #[track_caller]
    pub fn start() -> Self {
        Self::start_with(&Server::builder(), 3, 1)
    }

    /// Starts `primaries` primaries with `replicas` replicas each, all made from `node`.
    /// An automatic failover needs three primaries, and a short `cluster-node-timeout`.
    #[track_caller]
    pub fn start_with(node: &Builder, primaries: usize, replicas: usize) -> Self {
        let nodes = (0..primaries * (1 + replicas)).map(|_| clustered(node).start());
        Self::form(nodes.collect(), Vec::new(), primaries)
    }

    /// Like [`start_with`](Self::start_with), but the nodes know each other by proxies, so that
    /// they can be [isolated](Self::isolate). Redirections name the proxies too.
    #[track_caller]
    pub fn start_with_proxies(node: &Builder, primaries: usize, replicas: usize) -> Self {
        Self::start_each_with_proxies(&vec![node.clone(); primaries * (1 + replicas)], primaries)
    }

    /// Like [`start_with_proxies`](Self::start_with_proxies), with a builder for each node.
    #[track_caller]
    pub fn start_each_with_proxies(nodes: &[Builder], primaries: usize) -> Self {
        let start_node = |(index, node)| {
            let links = Links::new();
            let server = clustered(node)
                .config(format!("bind-source-addr {}", source_address(index)))
                .config("cluster-announce-ip 127.0.0.1")
                .config(links.announcement())
                .start();
            links.forward_to(&server);
            (server, links)
        };
        let (nodes, links) = nodes.iter().enumerate().map(start_node).unzip();
        Self::form(nodes, links, primaries)
    }

    #[track_caller]
    fn form(nodes: Vec<Server>, links: Vec<Links>, primaries: usize) -> Self {
        let id_of = |node: &Server| node.connect().call("CLUSTER MYID").text();
        let ids = nodes.iter().map(id_of).collect();
        let cluster = Self {
            nodes,
            ids,
            links,
            old_links: Vec::new(),
        };
        let count = cluster.nodes.len();
        for node in 0..primaries {
            let (first, end) = (node * SLOTS / primaries, (node + 1) * SLOTS / primaries);
            let mut c = cluster.connect(node);
            c.ok(format!("CLUSTER SET-CONFIG-EPOCH {}", node + 1));
            c.ok(format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1));
        }
        // Introducing every pair is much quicker than gossip.
        for node in 0..count {
            for other in 0..node {
                cluster.meet(node, other);
            }
        }
        wait_until("all the nodes have met", || {
            (0..count).all(|node| cluster.view(node).is_some())
        });
        for replica in primaries..count {
            let follow = format!("CLUSTER REPLICATE {}", cluster.ids[replica % primaries]);
            cluster.connect(replica).ok(follow);
        }
        wait_until("every replica has a primary", || {
            let replicas = |primary| cluster.replicas_of(primary).len();
            (0..primaries).map(replicas).sum::<usize>() == count - primaries
        });
        cluster.wait_until_formed();
        cluster
    }

    /// Takes back a node that [lost its disk](Server::lose_disk) and runs again, as a replica of
    /// `primary`. It has a new id, so the other nodes forget the old one. They must all be running.
    #[track_caller]
    pub fn readmit(&mut self, node: usize, primary: usize) {
        let new_id = self.connect(node).call("CLUSTER MYID").text();
        let old_id = std::mem::replace(&mut self.ids[node], new_id);
        for other in (0..self.nodes.len()).filter(|&other| other != node) {
            wait_until("the old id is forgotten", || {
                // A node refuses while it loads its data, or takes that one for its primary.
                let reply = self.connect(other).call(["CLUSTER", "FORGET", &old_id]);
                reply == "OK" || format!("{reply:?}").contains("Unknown node")
            });
        }
        for other in (0..self.nodes.len()).filter(|&other| other != node) {
            self.meet(node, other);
        }
        wait_until("the node knows its primary", || {
            // The shard may have failed over meanwhile.
            let successor = self.view(primary).and_then(|view| view[primary].primary);
            let id = &self.ids[successor.unwrap_or(primary)];
            let follow = ["CLUSTER", "REPLICATE", id];
            self.connect(node).call(follow) == "OK"
        });
    }

    #[track_caller]
    fn meet(&self, node: usize, other: usize) {
        let (port, bus) = (self.announced_port(other), self.bus_port(other));
        let meet = format!("CLUSTER MEET 127.0.0.1 {port} {bus}");
        self.connect(node).ok(meet);
    }

    #[track_caller]
    pub fn connect(&self, node: usize) -> Connection {
        self.nodes[node].connect()
    }

    /// A connection to the primary that serves `key`.
    #[track_caller]
    pub fn connect_for(&self, key: &str) -> Connection {
        self.connect(self.owner_of(self.slot_of(key)))
    }

    #[track_caller]
    pub fn slot_of(&self, key: &str) -> u16 {
        let open = |node: &Server| Connection::try_open(node.port()).ok();
        let mut c = self.nodes.iter().find_map(open).expect("a node runs");
        let slot = c.call(["CLUSTER", "KEYSLOT", key]).int();
        slot.try_into().expect("slots end at 16,383")
    }

    /// What CLUSTER MYID gives.
    pub fn id(&self, node: usize) -> &str {
        &self.ids[node]
    }

    pub fn urls(&self) -> Vec<String> {
        self.nodes.iter().map(Server::url).collect()
    }

    /// The port by which other nodes and redirections name this node.
    pub fn announced_port(&self, node: usize) -> u16 {
        let links = self.links.get(node);
        links.map_or(self.nodes[node].port(), |links| links.data.port())
    }

    fn bus_port(&self, node: usize) -> u16 {
        let own = self.nodes[node].port() + CLUSTER_BUS_OFFSET;
        self.links.get(node).map_or(own, |links| links.bus.port())
    }

    /// The primary that serves `slot`, according to the first node that runs.
    #[track_caller]
    pub fn owner_of(&self, slot: u16) -> usize {
        owner_in(&self.first_view(), slot).expect("every slot is assigned")
    }

    /// The primary that serves `slot`, according to `observer`.
    pub fn owner_seen_by(&self, observer: usize, slot: u16) -> Option<usize> {
        owner_in(&self.view(observer)?, slot)
    }

    /// The epoch of a primary's claim to its slots, according to `observer`.
    pub fn epoch_seen_by(&self, observer: usize, primary: usize) -> Option<u64> {
        Some(self.view(observer)?[primary].epoch)
    }

    #[track_caller]
    pub fn primaries(&self) -> Vec<usize> {
        self.members_where(|member| !member.slots.is_empty())
    }

    #[track_caller]
    pub fn replicas_of(&self, primary: usize) -> Vec<usize> {
        self.members_where(|member| member.primary == Some(primary))
    }

    /// Promotes `replica` by CLUSTER FAILOVER, which loses no write.
    #[track_caller]
    pub fn fail_over(&self, replica: usize) {
        let mut c = self.connect(replica);
        c.ok("CLUSTER FAILOVER");
        self.wait_for_promotion(replica);
        self.wait_until_settled();
    }

    #[track_caller]
    pub fn wait_for_promotion(&self, replica: usize) {
        let mut c = self.connect(replica);
        wait_until("the replica is promoted", || {
            c.call("ROLE").items()[0] == "master"
        });
    }

    /// The proxy through which replicas and slot moves reach `node`.
    #[track_caller]
    pub fn data_link(&self, node: usize) -> &Proxy {
        &self.links[node].data
    }

    /// The proxy through which the other nodes gossip with `node`.
    #[track_caller]
    pub fn bus_link(&self, node: usize) -> &Proxy {
        &self.links[node].bus
    }

    /// Stalls all traffic between `node` and the other nodes. Its own port still answers.
    #[track_caller]
    pub fn isolate(&self, node: usize) {
        self.links[node].data.stall();
        self.links[node].bus.stall();
        for proxy in self.proxies() {
            proxy.stall_from(source_address(node));
        }
    }

    /// Kills a node. At its next start it is known by new proxies, and the old ones stay dead.
    #[track_caller]
    pub fn change_address(&mut self, node: usize) {
        let (server, links) = (&mut self.nodes[node], Links::new());
        server.kill();
        server.append_config(&links.announcement());
        links.forward_to(server);
        let old = std::mem::replace(&mut self.links[node], links);
        old.data.cut();
        old.bus.cut();
        self.old_links.push(old);
    }

    /// Has the others know `node` by an address at which nothing listens.
    #[track_caller]
    pub fn hide_address(&self, node: usize) {
        self.connect(node)
            .ok("CONFIG SET cluster-announce-ip 127.0.3.1");
        wait_until("all the nodes have heard", || {
            self.nodes.iter().all(|observer| {
                let table = observer.connect().call("CLUSTER NODES").text();
                table.contains(" 127.0.3.1:")
            })
        });
    }

    /// Ends every fault of the network.
    pub fn heal(&self) {
        self.proxies().for_each(Proxy::heal);
    }

    fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.links
            .iter()
            .flat_map(|links| [&links.data, &links.bus])
    }

    /// Waits until all the nodes run, agree on roles and slots, and serve or follow.
    #[track_caller]
    pub fn wait_until_settled(&self) {
        wait_until("the cluster has settled", || self.is_settled());
    }

    /// Waits until it has [settled](Self::wait_until_settled), and each shard is one group.
    #[track_caller]
    pub fn wait_until_formed(&self) {
        wait_until("each shard has formed its group", || self.is_formed());
    }

    pub fn is_formed(&self) -> bool {
        self.is_settled()
            && self.primaries().into_iter().all(|primary| {
                let replicas = self.replicas_of(primary).into_iter();
                is_formed(&self.nodes[primary], replicas.map(|node| &self.nodes[node]))
            })
    }

    pub fn is_settled(&self) -> bool {
        self.view(0).is_some_and(|first| {
            first.iter().all(|member| member.healthy)
                && (1..first.len()).all(|node| self.view(node).as_ref() == Some(&first))
                && (0..first.len()).all(|node| self.is_ready(node))
        })
    }

    fn is_ready(&self, node: usize) -> bool {
        let mut c = self.connect(node);
        let role = c.call("ROLE");
        (role.items()[0] == "master" || role.items()[3] == "connected")
            && c.call("CLUSTER INFO").text().contains("cluster_state:ok")
    }

    #[track_caller]
    fn members_where(&self, wanted: impl Fn(&Member) -> bool) -> Vec<usize> {
        let view = self.first_view();
        (0..view.len()).filter(|&n| wanted(&view[n])).collect()
    }

    #[track_caller]
    fn first_view(&self) -> Vec<Member> {
        wait_for("a node describes the cluster", || {
            (0..self.nodes.len()).find_map(|node| self.view(node))
        })
    }

    /// What `observer` believes of each node; nothing if it is down or has not met them all.
    fn view(&self, observer: usize) -> Option<Vec<Member>> {
        let mut c = Connection::try_open(self.nodes[observer].port()).ok()?;
        let table = c.try_call("CLUSTER NODES").ok();
        let table = table
            .filter(|reply| matches!(reply, Reply::Bulk(_)))?
            .text();
        let line_of = |id: &String| table.lines().find(|line| line.starts_with(id));
        self.ids
            .iter()
            .map(|id| self.member(line_of(id)?))
            .collect()
    }

    fn member(&self, line: &str) -> Option<Member> {
        let fields: Vec<_> = line.split(' ').collect();
        let [_, _, flags, primary, _, _, epoch, _, ref slots @ ..] = fields[..] else {
            return None;
        };
        // A slot that is on the move has a further entry, in brackets, which does not parse.
        let range = |text: &&str| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        Some(Member {
            primary: self.ids.iter().position(|id| id == primary),
            slots: slots.iter().filter_map(range).collect(),
            epoch: if slots.is_empty() {
                0
            } else {
                epoch.parse().ok()?
            },
            healthy: !flags.split(',').any(|flag| flag.starts_with("fail")),
        })
    }
}

fn owner_in(view: &[Member], slot: u16) -> Option<usize> {
    view.iter()
        .position(|member| member.slots.iter().any(|range| range.contains(&slot)))
}

fn clustered(node: &Builder) -> Builder {
    node.clone()
        .config("cluster-enabled yes\ncluster-allow-replica-migration no")
        .config("cluster-replica-validity-factor 0")
}
