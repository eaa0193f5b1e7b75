//! A group under plain replication, in which the test chooses who follows whom.

use std::ops::{Index, IndexMut};

use holdfast_testkit::{
    Builder, Connection, Proxy, Server, is_formed, wait_for_members, wait_until,
};

use crate::support::{info, node, wait_for_info};

/// Node 0 starts as the primary. A node that restarts has the role that it was last given.
pub struct Group {
    nodes: Vec<Server>,
    /// Every link that a node has followed a primary through, the latest last.
    links: Vec<(usize, Proxy)>,
}

impl Group {
    #[track_caller]
    pub fn of(nodes: usize) -> Self {
        Self::start(&node(), nodes)
    }

    #[track_caller]
    pub fn start(node: &Builder, nodes: usize) -> Self {
        Self::start_each(&vec![node.clone(); nodes])
    }

    /// Waits until all are members.
    #[track_caller]
    pub fn start_each(nodes: &[Builder]) -> Self {
        let group = Self::unformed(nodes);
        group.wait_until_formed(0, &Vec::from_iter(1..nodes.len()));
        group
    }

    pub fn unformed(nodes: &[Builder]) -> Self {
        let mut group = Self {
            nodes: vec![nodes[0].clone().start()],
            links: Vec::new(),
        };
        for replica in &nodes[1..] {
            group.add(replica.clone(), 0);
        }
        group
    }

    /// Starts a replica, and returns its index.
    pub fn add(&mut self, node: Builder, primary: usize) -> usize {
        let (index, link) = (self.nodes.len(), Proxy::start(self[primary].peer_port()));
        let node = node.config(format!("replicaof 127.0.0.1 {}", link.port()));
        self.nodes.push(node.start());
        self.links.push((index, link));
        index
    }

    /// Waits until these nodes, and no others, are the members.
    #[track_caller]
    pub fn wait_until_formed(&self, primary: usize, replicas: &[usize]) {
        wait_until("the replicas have joined", || {
            is_formed(&self[primary], replicas.iter().map(|&node| &self[node]))
        });
        wait_for_members(&self[primary], 1 + replicas.len());
    }

    /// Through a new link. If the old one is stalled, its primary does not see it close.
    pub fn follow(&mut self, replica: usize, primary: usize) {
        let link = Proxy::start(self[primary].peer_port());
        self.set_role(replica, &format!("127.0.0.1 {}", link.port()));
        self.links.push((replica, link));
    }

    pub fn promote(&mut self, node: usize) {
        self.set_role(node, "no one");
    }

    fn set_role(&mut self, node: usize, primary: &str) {
        let (server, command) = (&mut self[node], format!("replicaof {primary}"));
        server.append_config(&command);
        if server.is_running() {
            server.connect().ok(command);
        }
    }

    /// Promotes the node, and points all others at it. Those that are down stay down.
    pub fn hand_over(&mut self, primary: usize) {
        self.promote(primary);
        for replica in (0..self.nodes.len()).filter(|&node| node != primary) {
            self.follow(replica, primary);
        }
    }

    /// Kills node 0, and hands over to node 1.
    pub fn fail_over(&mut self) -> &Server {
        self[0].kill();
        self.hand_over(1);
        &self[1]
    }

    /// Every node loses all that it had not synced, and returns.
    pub fn lose_all_power(&mut self) {
        // Or else a replica could be promised something while another is already down.
        self.nodes.iter().for_each(Server::pause);
        for node in &mut self.nodes {
            node.lose_power_at(|lengths| *lengths.start());
        }
        self.nodes.iter_mut().for_each(Server::restart);
    }

    /// Waits until the replica has node 0's stream.
    #[track_caller]
    pub fn sync(&self, replica: usize) {
        self[replica].wait_for_sync_with(&self[0]);
    }

    /// From now on node 0's replicas get its journal, but not the server's own stream.
    #[track_caller]
    pub fn stop_streams(&self) {
        (1..self.nodes.len()).for_each(|replica| self.sync(replica));
        let mut c = self[0].connect();
        c.ok("ACL SETUSER default -psync -sync");
        c.call("CLIENT KILL TYPE replica").int();
    }

    /// From now on they get its stream, but not its journal.
    #[track_caller]
    pub fn stop_journals(&self) {
        self[0].connect().ok("ACL SETUSER default -lock.follow");
        for replica in &self.nodes[1..] {
            wait_for_info(replica, "following", "0");
        }
    }

    pub fn link(&self, replica: usize) -> &Proxy {
        let latest = self.links.iter().rfind(|(node, _)| *node == replica);
        &latest.expect("it is a replica").1
    }

    pub fn stall_links(&self) {
        self.links.iter().for_each(|(_, link)| link.stall());
    }

    pub fn cut_links(&self) {
        self.links.iter().for_each(|(_, link)| link.cut());
    }

    pub fn heal_links(&self) {
        self.links.iter().for_each(|(_, link)| link.heal());
    }
}

impl Index<usize> for Group {
    type Output = Server;

    fn index(&self, node: usize) -> &Server {
        &self.nodes[node]
    }
}

impl IndexMut<usize> for Group {
    fn index_mut(&mut self, node: usize) -> &mut Server {
        &mut self.nodes[node]
    }
}

/// The line of the primary's INFO about the member with this id.
pub fn member(primary: &Server, id: &str) -> Option<String> {
    let info = primary.connect().call("INFO lock").text();
    let line = info.lines().find(|line| line.contains(&format!("id={id}")));
    line.map(str::to_owned)
}

#[track_caller]
pub fn wait_for_member(primary: &Server, id: &str, state: &str) {
    wait_until(&format!("the member is {state}"), || {
        member(primary, id).is_some_and(|line| line.contains(&format!("state={state}")))
    });
}

pub fn id_of(server: &Server) -> String {
    info(server, "node_id")
}

/// Sends a request on a new connection, and returns that once the server has blocked it.
#[track_caller]
pub fn block(server: &Server, request: &str) -> Connection {
    let mut c = server.connect();
    let id = c.id();
    c.send(request);
    assert_blocked(server, &mut c, id);
    c
}

#[track_caller]
fn assert_blocked(server: &Server, c: &mut Connection, id: i64) {
    let mut observer = server.connect();
    wait_until("the request blocks", || {
        assert!(!c.has_input(), "answered: {:?}", c.try_receive());
        let client = observer.call(format!("CLIENT LIST ID {id}")).text();
        client.contains(" flags=b ")
    });
}

/// A blocked request is still unanswered after many rounds of the server's event loop.
#[track_caller]
pub fn assert_held(server: &Server, c: &mut Connection) {
    let mut observer = server.connect();
    for _ in 0..20 {
        observer.call("PING");
    }
    let id = c.id();
    assert_blocked(server, c, id);
}
