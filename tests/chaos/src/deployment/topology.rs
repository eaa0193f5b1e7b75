//! The two kinds of deployment, and how each is started.

use holdfast_testkit::{Builder, Cluster, SentinelGroup};

use super::interface::{DETECTION_MS, Deployment};

const SHARDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    /// A primary, its replicas and three Sentinels.
    Sentinel,
    /// Three primaries, and their replicas.
    Cluster,
}

impl Topology {
    /// Each primary gets `replicas` replicas.
    pub fn start(
        self,
        replicas: usize,
        automatic_failover: bool,
        mut node: impl FnMut() -> Builder,
    ) -> Box<dyn Deployment> {
        match self {
            Self::Sentinel => {
                let nodes: Vec<_> = (0..=replicas).map(|_| node()).collect();
                let group = SentinelGroup::start_each(&nodes);
                group.allow_failover(automatic_failover, &[]);
                Box::new(group)
            }
            Self::Cluster => {
                let forbidden = if automatic_failover { "no" } else { "yes" };
                let config = format!(
                    "cluster-node-timeout {DETECTION_MS}\ncluster-replica-no-failover {forbidden}"
                );
                let nodes = (0..SHARDS * (1 + replicas)).map(|_| node().config(&config));
                Box::new(Cluster::start_each_with_proxies(
                    &Vec::from_iter(nodes),
                    SHARDS,
                ))
            }
        }
    }
}
