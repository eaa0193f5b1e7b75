//! Carries orders out, and keeps what they have started.

use holdfast_testkit::{Cluster, Port, Proxy, SentinelGroup, Server, start_group};
use serde_json::{Value, json};

use crate::orders::{Fault, Order};

enum Started {
    Servers(Vec<Server>),
    Sentinel(SentinelGroup),
    Cluster(Cluster),
    Proxy(Proxy),
    Port { _reservation: Port },
    Stopped,
}

/// An id is a position here.
#[derive(Default)]
pub struct Testbed(Vec<Started>);

fn ports(servers: &[Server]) -> Vec<u16> {
    servers.iter().map(Server::port).collect()
}

impl Testbed {
    pub fn obey(&mut self, order: Order) -> Value {
        let id = self.0.len();
        match order {
            Order::Server(node) => {
                let server = node.builder().start();
                server.wait_until_no_longer_new();
                let reply = json!({ "id": id, "port": server.port() });
                return self.keep(Started::Servers(vec![server]), reply);
            }
            Order::Group { nodes, node } => {
                let group = start_group(&node.builder(), nodes);
                let reply = json!({ "id": id, "ports": ports(&group) });
                return self.keep(Started::Servers(group), reply);
            }
            Order::Sentinel { replicas, node } => {
                let group = SentinelGroup::start_with(&node.builder(), replicas);
                let reply = json!({
                    "id": id,
                    "ports": ports(&group.nodes),
                    "sentinels": ports(&group.sentinels),
                    "service": SentinelGroup::SERVICE,
                });
                return self.keep(Started::Sentinel(group), reply);
            }
            Order::Cluster {
                primaries,
                replicas,
                node,
            } => {
                let cluster = Cluster::start_with(&node.builder(), primaries, replicas);
                let reply = json!({ "id": id, "ports": ports(&cluster.nodes) });
                return self.keep(Started::Cluster(cluster), reply);
            }
            Order::Proxy { upstream } => {
                let proxy = Proxy::start(upstream);
                let reply = json!({ "id": id, "port": proxy.port() });
                return self.keep(Started::Proxy(proxy), reply);
            }
            Order::Port => {
                let _reservation = Port::reserve();
                let reply = json!({ "id": id, "port": _reservation.number() });
                return self.keep(Started::Port { _reservation }, reply);
            }
            Order::Stop { id } => self.0[id] = Started::Stopped,
            Order::Kill { port } => self.server_mut(port).kill(),
            Order::Pause { port } => self.server(port).pause(),
            Order::Resume { port } => self.server(port).resume(),
            Order::Restart { port } => self.server_mut(port).restart(),
            Order::Log { port } => return json!({ "log": self.server(port).log() }),
            Order::Primary { id, key } => return json!({ "port": self.primary(id, &key).port() }),
            Order::FailOver { id, key } => self.fail_over(id, &key),
            Order::BeginMove { id, key, port } => {
                let (cluster, target) = self.cluster_and_node(id, port);
                cluster
                    .begin_move(cluster.slot_of(&key), target)
                    .migrate(&key);
            }
            Order::FinishMove { id, key, port } => {
                let (cluster, target) = self.cluster_and_node(id, port);
                cluster.move_slot(cluster.slot_of(&key), target);
            }
            Order::Fault { id, fault } => {
                return json!({ "replies_dropped": self.inject(id, fault) });
            }
        }
        json!({})
    }

    fn keep(&mut self, started: Started, reply: Value) -> Value {
        self.0.push(started);
        reply
    }

    fn server(&self, port: u16) -> &Server {
        let mut all = self.0.iter().flat_map(|started| match started {
            Started::Servers(servers) => servers.iter().collect(),
            Started::Sentinel(group) => group.nodes.iter().chain(&group.sentinels).collect(),
            Started::Cluster(cluster) => cluster.nodes.iter().collect(),
            _ => Vec::new(),
        });
        all.find(|it| it.port() == port)
            .expect("a server has that port")
    }

    fn server_mut(&mut self, port: u16) -> &mut Server {
        let mut all = self.0.iter_mut().flat_map(|started| match started {
            Started::Servers(servers) => servers.iter_mut().collect(),
            Started::Sentinel(group) => {
                group.nodes.iter_mut().chain(&mut group.sentinels).collect()
            }
            Started::Cluster(cluster) => cluster.nodes.iter_mut().collect(),
            _ => Vec::new(),
        });
        all.find(|it| it.port() == port)
            .expect("a server has that port")
    }

    fn cluster(&self, id: usize) -> &Cluster {
        match &self.0[id] {
            Started::Cluster(cluster) => cluster,
            _ => panic!("{id} is no cluster"),
        }
    }

    fn cluster_and_node(&self, id: usize, port: u16) -> (&Cluster, usize) {
        let cluster = self.cluster(id);
        let node = cluster.nodes.iter().position(|it| it.port() == port);
        (cluster, node.expect("a node has that port"))
    }

    fn primary(&self, id: usize, key: &str) -> &Server {
        if let Started::Sentinel(group) = &self.0[id] {
            return &group.nodes[group.primary()];
        }
        let cluster = self.cluster(id);
        &cluster.nodes[cluster.owner_of(cluster.slot_of(key))]
    }

    fn fail_over(&self, id: usize, key: &str) {
        if let Started::Sentinel(group) = &self.0[id] {
            group.fail_over();
            return;
        }
        let cluster = self.cluster(id);
        cluster.fail_over(cluster.replicas_of(cluster.owner_of(cluster.slot_of(key)))[0]);
    }

    fn inject(&self, id: usize, fault: Fault) -> u64 {
        let Started::Proxy(proxy) = &self.0[id] else {
            panic!("{id} is no proxy");
        };
        match fault {
            Fault::None => {}
            Fault::Stall => proxy.stall(),
            Fault::Cut => proxy.cut(),
            Fault::Heal => proxy.heal(),
            Fault::ForwardTo { upstream } => proxy.forward_to(upstream),
            Fault::LoseReplyTo { word, loss } => proxy.lose_reply_to(&word, loss),
        }
        proxy.replies_dropped()
    }
}
