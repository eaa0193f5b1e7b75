//! A Cluster as a [`Deployment`].

use holdfast_testkit::{Cluster, Proxy, Server, wait_for};

use super::interface::Deployment;

impl Deployment for Cluster {
    fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    fn node_mut(&mut self, node: usize) -> &mut Server {
        &mut self.nodes[node]
    }

    fn sentinels(&self) -> &[Server] {
        &[]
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

    fn proxies(&self, node: usize) -> Vec<&Proxy> {
        vec![self.data_link(node), self.bus_link(node)]
    }

    fn heal(&self) {
        Cluster::heal(self);
    }

    fn allow_failover(&self, allowed: bool, replicas: &[usize]) {
        for &replica in replicas {
            self.connect(replica).ok(self.candidacy(allowed));
        }
    }

    fn candidacy(&self, allowed: bool) -> String {
        let forbidden = if allowed { "no" } else { "yes" };
        format!("CONFIG SET cluster-replica-no-failover {forbidden}")
    }

    fn wait_for_promotion_among(&self, replicas: &[usize]) -> usize {
        let is_primary = |&node: &usize| self.connect(node).call("ROLE").items()[0] == "master";
        wait_for("a replica is promoted", || {
            replicas.iter().copied().find(is_primary)
        })
    }

    fn force_failover(&self, replica: usize) -> bool {
        let reply = self.connect(replica).try_call("CLUSTER FAILOVER TAKEOVER");
        reply.is_ok_and(|reply| reply == "OK")
    }

    fn hand_over(&self, primary: usize) {
        self.fail_over(Cluster::replicas_of(self, primary)[0]);
    }

    /// A node that returns after two failovers can stay the replica of a replica.
    fn realign(&self, primary: usize, replicas: &[usize]) -> bool {
        let direct = Cluster::replicas_of(self, primary);
        let strays = Vec::from_iter(replicas.iter().filter(|node| !direct.contains(node)));
        let id = self.connect(primary).call("CLUSTER MYID").text();
        // A node refuses while it takes another for the primary, and the next look may do better.
        let obeys =
            |&&node: &&usize| self.connect(node).call(["CLUSTER", "REPLICATE", &id]) == "OK";
        strays.iter().filter(|node| obeys(node)).count() > 0
    }

    fn is_settled(&self) -> bool {
        let members = |primary| 1 + Cluster::replicas_of(self, primary).len();
        Cluster::is_settled(self)
            && self.primaries().into_iter().map(members).sum::<usize>() == self.nodes.len()
    }
}
