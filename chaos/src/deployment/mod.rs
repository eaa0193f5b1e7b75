//! What the faults need of a Sentinel group and of a Cluster alike.

mod cluster;
mod sentinel;

use holdfast_testkit::{Builder, Cluster, Proxy, SentinelGroup, Server};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    /// A primary, its replicas and three Sentinels.
    Sentinel,
    /// Three primaries with a replica each.
    Cluster,
}

impl Topology {
    pub fn start(self, node: Builder, confirmed: bool) -> Box<dyn Deployment> {
        match self {
            // Sentinels that are starved of CPU can go on to promote a second replica.
            // That deposes a live primary, which only confirmation covers.
            Self::Sentinel if confirmed => Box::new(SentinelGroup::start_with(&node, 2)),
            Self::Sentinel => Box::new(SentinelGroup::start_with(&node, 1)),
            Self::Cluster => {
                let node =
                    node.config("cluster-node-timeout 1000\ncluster-replica-no-failover yes");
                Box::new(Cluster::start_with_proxies(&node, 3, 1))
            }
        }
    }
}

/// Nodes are named by their index.
pub trait Deployment {
    fn nodes(&self) -> &[Server];

    fn node_mut(&mut self, node: usize) -> &mut Server;

    fn sentinel_ports(&self) -> Vec<u16>;

    fn as_cluster(&self) -> Option<&Cluster>;

    fn primary_for(&self, key: &str) -> usize;

    fn replicas_of(&self, primary: usize) -> Vec<usize>;

    /// The address by which the node is announced, and through which its replicas follow it.
    fn link(&self, node: usize) -> &Proxy;

    /// Cuts a node off from the other servers, but not from its clients.
    fn isolate(&self, node: usize);

    fn heal(&self);

    /// Automatic failover is on only while a fault calls for it. Otherwise a busy machine could
    /// depose a live primary, which is a fault that the scenario did not ask for.
    fn allow_failover(&self, allowed: bool, replicas: &[usize]);

    fn wait_for_promotion_among(&self, old_primary: usize, replicas: &[usize]);

    /// Swaps a primary with its replica by the server's own command.
    fn hand_over(&self, primary: usize);

    fn settle(&self);
}
