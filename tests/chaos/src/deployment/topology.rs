//! The kinds of deployment, and how each is started.

use std::fmt;
use std::time::Duration;

use holdfast_testkit::{Builder, Cluster, Proxy, SentinelGroup};

use super::servers::{DETECTION_MS, Deployment, SHARDS};

/// The test kit turns snapshots off, so this brings back the servers' default. The other two lines
/// keep a shutdown from waiting 10 s for a replica, and make a node that hangs log where.
const CONFIG: &str = "save 3600 1 300 100 60 10000\nshutdown-timeout 1\nwatchdog-period 10000";

/// With the number of replicas of each primary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    Lone,
    Sentinel(usize),
    Cluster(usize),
}

impl Topology {
    pub const ALL: [Self; 6] = [
        Self::Lone,
        Self::Sentinel(1),
        Self::Sentinel(2),
        Self::Cluster(0),
        Self::Cluster(1),
        Self::Cluster(2),
    ];

    pub fn replicas(self) -> usize {
        match self {
            Self::Lone => 0,
            Self::Sentinel(replicas) | Self::Cluster(replicas) => replicas,
        }
    }

    /// `node` is called for each node in turn.
    pub fn start(self, mut node: impl FnMut() -> Builder) -> Deployment {
        let mut node = || node().config(CONFIG);
        match self {
            Self::Lone => {
                let server = node().start();
                Deployment::Lone(Proxy::start(server.port()), vec![server])
            }
            Self::Sentinel(replicas) => {
                let nodes = Vec::from_iter((0..=replicas).map(|_| node()));
                let group = SentinelGroup::start_each(&nodes);
                group.set_down_after(Duration::from_millis(DETECTION_MS));
                Deployment::Sentinel(group)
            }
            Self::Cluster(replicas) => {
                let config = format!("cluster-node-timeout {DETECTION_MS}");
                let nodes = (0..SHARDS * (1 + replicas)).map(|_| node().config(&config));
                let nodes = Vec::from_iter(nodes);
                Deployment::Cluster(Cluster::start_each_with_proxies(&nodes, SHARDS))
            }
        }
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = ["singles", "pair", "trio"][self.replicas()];
        match self {
            Self::Lone => f.write_str("Lone server"),
            Self::Sentinel(_) => write!(f, "Sentinel {size}"),
            Self::Cluster(_) => write!(f, "Cluster {size}"),
        }
    }
}
