//! Whether a failover would be over before the holders that renew lose their locks.

use super::facts::Facts;
use super::verdict::{Checked, fail_if, pass};
use crate::output::span;

/// What the clients ask for, unless they are told otherwise.
const DEFAULT_LEASE_MS: u64 = 60_000;

/// How long a primary may be silent before it is replaced, in milliseconds.
#[derive(Clone, Copy)]
pub enum Patience {
    Sentinel(u64),
    Cluster(u64),
}

impl Patience {
    /// `None` outside a cluster, in one without replicas, and where the node will not say.
    pub fn of_cluster(node: &Facts, deployment: &[&Facts]) -> Option<Self> {
        let can_fail_over = node.is_in_cluster() && deployment.iter().any(|it| it.is_replica());
        let timeout = node.setting_number("cluster-node-timeout");
        timeout.filter(|_| can_fail_over).map(Self::Cluster)
    }

    pub fn check(self, deployment: &[&Facts]) -> Checked {
        // The silence counts from the next ping: within a second, or within half the node timeout.
        // The vote and the promotion then take up to two seconds.
        let (setting, value, outage_ms) = match self {
            Self::Sentinel(ms) => ("down-after-milliseconds", ms, ms.saturating_add(3000)),
            Self::Cluster(ms) => ("cluster-node-timeout", ms, ms.saturating_add(ms / 2 + 2000)),
        };
        let in_use = shortest_lease_in_use(deployment);
        let lease_ms = in_use.unwrap_or_else(|| default_lease(deployment));
        let (outage, lease) = (span(outage_ms), span(lease_ms));
        let which = match in_use {
            Some(_) => "the shortest lease or linger in use",
            None => "the clients' default lease",
        };
        // A holder outlasts an outage of half its lease. The rest is for renewing, and for stopping.
        let needed_ms = outage_ms.saturating_mul(2);
        if lease_ms >= needed_ms {
            let detail = format!("it takes up to {outage}, and {which} is {lease}");
            return ("failover", pass(detail));
        }
        let problem = format!(
            "with {setting} {value} it takes up to {outage}, so holders can lose locks: {which} is {lease}"
        );
        let cure = format!(
            "lower it, or use leases and lingers of {} or more",
            span(needed_ms)
        );
        ("failover", fail_if(in_use.is_some(), problem, cure))
    }
}

/// Of those that were renewed lately, with an ephemeral grant's linger as its lease.
/// A failover takes nothing from a holder that never renews.
fn shortest_lease_in_use(deployment: &[&Facts]) -> Option<u64> {
    let leases = (deployment.iter()).map(|node| node.count("lock_shortest_lease_ms"));
    leases.filter(|&lease_ms| lease_ms > 0).min()
}

fn default_lease(deployment: &[&Facts]) -> u64 {
    let limits = (deployment.iter()).filter_map(|node| node.setting_number("lock.max-lease-ms"));
    limits.fold(DEFAULT_LEASE_MS, u64::min)
}
