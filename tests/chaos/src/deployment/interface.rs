//! What the faults need of a Sentinel group and of a Cluster alike.

use holdfast_testkit::{Cluster, Proxy, Server};

/// How long a primary may be silent before it is replaced.
pub const DETECTION_MS: u64 = 700;

/// Nodes are named by their index.
pub trait Deployment {
    fn nodes(&self) -> &[Server];

    fn node_mut(&mut self, node: usize) -> &mut Server;

    fn sentinels(&self) -> &[Server];

    fn as_cluster(&self) -> Option<&Cluster>;

    fn primary_for(&self, key: &str) -> usize;

    fn replicas_of(&self, primary: usize) -> Vec<usize>;

    /// The address by which the node is announced, and through which clients and replicas reach it.
    fn link(&self, node: usize) -> &Proxy;

    /// Every proxy through which other servers reach the node.
    fn proxies(&self, node: usize) -> Vec<&Proxy>;

    fn heal(&self);

    /// Turns automatic failover on or off. While it is on, a busy machine can depose a live primary.
    fn allow_failover(&self, allowed: bool, replicas: &[usize]);

    /// The command by which a replica rules out its own promotion, or allows it again.
    fn candidacy(&self, allowed: bool) -> String;

    /// Returns the new primary, as soon as the choice is final.
    fn wait_for_promotion_among(&self, replicas: &[usize]) -> usize;

    /// Asks for a failover without the primary's consent, and tells whether one was begun.
    /// Sentinel makes its own choice of replica.
    fn force_failover(&self, replica: usize) -> bool;

    /// Swaps a primary with its replica by the server's own command.
    fn hand_over(&self, primary: usize);

    /// Does what an operator must when the servers cannot settle by themselves on `primary` and its
    /// `replicas`. Tells whether it found anything of that kind.
    fn realign(&self, primary: usize, replicas: &[usize]) -> bool;

    fn is_settled(&self) -> bool;
}
