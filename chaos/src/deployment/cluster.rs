use holdfast_testkit::{Cluster, Proxy, Server};

use super::Deployment;

impl Deployment for Cluster {
    fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    fn node_mut(&mut self, node: usize) -> &mut Server {
        &mut self.nodes[node]
    }

    fn sentinel_ports(&self) -> Vec<u16> {
        Vec::new()
    }

    fn as_cluster(&self) -> Option<&Cluster> {
        Some(self)
    }

    fn primary_for(&self, key: &str) -> usize {
        self.owner_of(self.slot_of(key))
    }

    fn replicas_of(&self, primary: usize) -> Vec<usize> {
        Cluster::replicas_of(self, primary)
    }

    fn link(&self, node: usize) -> &Proxy {
        self.data_link(node)
    }

    fn isolate(&self, node: usize) {
        Cluster::isolate(self, node);
    }

    fn heal(&self) {
        Cluster::heal(self);
    }

    fn allow_failover(&self, allowed: bool, replicas: &[usize]) {
        let forbidden = if allowed { "no" } else { "yes" };
        for &replica in replicas {
            let command = ["CONFIG", "SET", "cluster-replica-no-failover", forbidden];
            self.connect(replica).ok(command);
        }
    }

    fn wait_for_promotion_among(&self, _old_primary: usize, replicas: &[usize]) {
        self.wait_for_promotion(replicas[0]);
    }

    fn hand_over(&self, primary: usize) {
        self.fail_over(Cluster::replicas_of(self, primary)[0]);
    }

    fn settle(&self) {
        self.wait_until_settled();
    }
}
