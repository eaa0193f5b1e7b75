//! Three nodes of one system, of which one leads.

use std::time::Duration;

use holdfast_testkit::{Builder, Server, majority_group, wait_until};

use super::{Deployment, Protocol};
use crate::product::Product;

/// How long a leader may be silent, in every system.
pub const DETECTION: Duration = Duration::from_secs(1);
/// Holdfast's longest lease. A new group grants nothing for a little longer than this.
pub const LEASE: Duration = Duration::from_secs(2);

pub struct Trio {
    pub leader: Deployment,
    pub followers: Vec<Deployment>,
}

impl Trio {
    /// A primary and two replicas in majority mode.
    pub fn majority(node: Builder) -> Self {
        let (lease_ms, grace_ms) = (LEASE.as_millis(), LEASE.as_millis() + 600);
        let settings = format!("max-lease-ms {lease_ms} grace-ms {grace_ms} quorum-nodes 3");
        Self::of(majority_group(&node.module_args(settings), 3))
    }

    /// A primary and two replicas with the mode off.
    pub fn replicated(node: Builder) -> Self {
        let primary = node.clone().start();
        let [first, second] = [(); 2].map(|()| node.clone().replica_of(&primary).start());
        first.wait_for_sync_with(&primary);
        second.wait_for_sync_with(&primary);
        Self::of(vec![primary, first, second])
    }

    fn of(servers: Vec<Server>) -> Self {
        let deploy = |server| Deployment::of("Holdfast".into(), Protocol::HoldfastBare, server);
        let mut followers = Vec::from_iter(servers.into_iter().map(deploy));
        let leader = followers.remove(0);
        Self { leader, followers }
    }

    /// Three Sentinels that know the group and each other. Only their detection time is changed.
    pub fn start_sentinels(&self, product: &Product) -> [Server; 3] {
        let config = format!(
            "sentinel monitor locks 127.0.0.1 {} 2\nsentinel down-after-milliseconds locks {}",
            self.leader.endpoint.port,
            DETECTION.as_millis()
        );
        let sentinel = product.builder().without_module().arg("--sentinel");
        let sentinels = [(); 3].map(|()| sentinel.clone().config(&config).start());
        for sentinel in &sentinels {
            let mut c = sentinel.connect();
            wait_until("the Sentinel knows the others and the replicas", || {
                let group = c.call("SENTINEL MASTER locks");
                *group.field("num-slaves") == "2" && *group.field("num-other-sentinels") == "2"
            });
        }
        sentinels
    }
}
