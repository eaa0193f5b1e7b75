//! The rules of majority mode.

use super::facts::Facts;
use super::verdict::Status::{Fail, Ok as Pass, Warn};
use super::verdict::{Verdict, verdict};
use crate::output::span;

const SHARED_SETTINGS: [&str; 3] = [
    "lock.quorum-timeout-ms",
    "lock.max-lease-ms",
    "lock.grace-ms",
];

/// None, unless some node has the mode on.
pub fn all(node: &Facts, deployment: &[&Facts]) -> Vec<(&'static str, Verdict)> {
    if !deployment.iter().any(|other| other.is_in_majority_mode()) {
        return Vec::new();
    }
    let mut verdicts = vec![("majority", same_settings(node, deployment))];
    if node.is_in_majority_mode() && node.has_keys && !node.is_replica() {
        verdicts.push(("quorum", quorum(node)));
    }
    if node.info_number("cluster_enabled") == Some(1)
        && let Some(allowed) = node.setting("cluster-allow-replica-migration")
    {
        verdicts.push(("migration", migration(allowed)));
    }
    verdicts
}

fn same_settings(node: &Facts, deployment: &[&Facts]) -> Verdict {
    let Some(nodes) = node.quorum_nodes() else {
        return verdict(
            Fail,
            "this node's module is too old for majority mode; upgrade it",
        );
    };
    for other in deployment {
        let differs = |name: &str, here: u64, there: Option<u64>| {
            let there = there.filter(|&there| there != here)?;
            let (other, cure) = (&other.address, "give every node the same");
            Some(format!(
                "{name} is {here} here and {there} on {other}; {cure}"
            ))
        };
        let in_config =
            |name| differs(name, node.setting_number(name)?, other.setting_number(name));
        let difference = differs("lock.quorum-nodes", nodes, other.quorum_nodes())
            .or_else(|| SHARED_SETTINGS.into_iter().find_map(in_config));
        if let Some(detail) = difference {
            return (Fail, detail);
        }
    }
    (Pass, format!("on, for {nodes} nodes"))
}

/// Whether a primary can grant now, and how many more of its group may fail.
fn quorum(primary: &Facts) -> Verdict {
    let number = |name| primary.info_number(name).unwrap_or(0);
    let (nodes, attached) = (
        number("lock_quorum_nodes"),
        number("lock_quorum_links_attached"),
    );
    let (counted, needed) = (
        number("lock_quorum_links_counted"),
        number("lock_quorum_links_needed"),
    );
    let present = format!("{} of {nodes} nodes are there", attached + 1);
    if number("lock_can_grant") == 0 {
        return (
            Fail,
            format!("{present}, and it cannot grant: {}", obstacle(primary)),
        );
    }
    let spare = counted.saturating_sub(needed);
    let status = if counted + 1 == nodes && spare > 0 {
        Pass
    } else {
        Warn
    };
    let young = match attached.saturating_sub(counted) {
        0 => String::new(),
        young => format!(", of which {young} attached too lately to count"),
    };
    (status, format!("{present}{young}; {spare} more may fail"))
}

fn obstacle(primary: &Facts) -> String {
    let reason = primary.info("lock_cannot_grant_reason").unwrap_or_default();
    let cure = match reason.as_str() {
        "too-few-replicas" => "start or reconnect a replica".into(),
        "too-many-replicas" => "detach a replica, or raise lock.quorum-nodes".into(),
        "unconfirmed-write" => "look for a stalled replica or link".into(),
        "young-links" => {
            let left = primary.info_number("lock_cannot_grant_ms").unwrap_or(0);
            format!("wait at most {}", span(left))
        }
        _ => return reason,
    };
    format!("{reason}; {cure}")
}

fn migration(allowed: &str) -> Verdict {
    if allowed == "no" {
        return verdict(Pass, "replicas stay in their shard");
    }
    let cure = "set cluster-allow-replica-migration no";
    (
        Fail,
        format!("a replica can leave for another shard; {cure}"),
    )
}
