use std::time::Duration;

use holdfast_testkit::{Cluster, Proxy, SentinelGroup, Server};

use super::Deployment;

impl Deployment for SentinelGroup {
    fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    fn node_mut(&mut self, node: usize) -> &mut Server {
        &mut self.nodes[node]
    }

    fn sentinel_ports(&self) -> Vec<u16> {
        self.sentinels.iter().map(Server::port).collect()
    }

    fn as_cluster(&self) -> Option<&Cluster> {
        None
    }

    fn primary_for(&self, _key: &str) -> usize {
        self.primary()
    }

    fn replicas_of(&self, primary: usize) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&n| n != primary).collect()
    }

    fn link(&self, node: usize) -> &Proxy {
        &self.links[node]
    }

    fn isolate(&self, node: usize) {
        self.links[node].stall();
    }

    fn heal(&self) {
        self.links.iter().for_each(Proxy::heal);
    }

    fn allow_failover(&self, allowed: bool, _replicas: &[usize]) {
        self.set_down_after(Duration::from_millis(if allowed { 700 } else { 60_000 }));
    }

    fn wait_for_promotion_among(&self, old_primary: usize, _replicas: &[usize]) {
        self.wait_for_new_primary(old_primary);
    }

    fn hand_over(&self, _primary: usize) {
        self.fail_over();
        self.allow_failover(false, &[]);
    }

    fn settle(&self) {
        self.wait_until_settled();
    }
}
