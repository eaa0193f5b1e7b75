//! Three nodes of one system, of which one leads.

use std::path::Path;
use std::time::Duration;

use holdfast_testkit::{Builder, Server, start_group, wait_until};

use super::{Deployment, Protocol};
use crate::product::Product;

/// How long a leader may be silent, in every system.
pub const DETECTION: Duration = Duration::from_secs(1);
/// Longer than a round. A new group of 0.2.0 grants nothing for a little longer than this.
pub const LEASE: Duration = Duration::from_secs(3);

pub struct Trio {
    pub leader: Deployment,
    pub followers: Vec<Deployment>,
}

impl Trio {
    /// A primary and two replicas, with no setting.
    pub fn holdfast(node: Builder) -> Self {
        Self::of(start_group(&node, 3))
    }

    /// The same, but nothing is confirmed.
    pub fn opted_out(node: Builder) -> Self {
        Self::holdfast(node.module_args("quorum-nodes 1"))
    }

    /// Another build. That of 0.2.0 has no journal, and confirms only with its majority settings.
    pub fn of_build(product: &Product, module: &Path) -> Self {
        let node = product.builder().module(module);
        let probe = node.clone().start();
        if probe.connect().info_field("lock_journal_bytes").is_some() {
            return Self::holdfast(node);
        }
        let (lease_ms, grace_ms) = (LEASE.as_millis(), LEASE.as_millis() + 600);
        let settings = format!("max-lease-ms {lease_ms} grace-ms {grace_ms} quorum-nodes 3");
        let servers = start_group(&node.module_args(settings), 3);
        let mut c = servers[0].connect();
        wait_until("both links count", || {
            c.info_int("lock_quorum_links_counted") == 2
        });
        Self::of(servers)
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
