//! The rules of majority mode.

use super::facts::Facts;
use super::verdict::{Checked, Verdict, fail, pass, warn};

const SHARED_SETTINGS: [&str; 3] = [
    "lock.quorum-timeout-ms",
    "lock.max-lease-ms",
    "lock.grace-ms",
];

/// None, unless some node has the mode on.
pub fn all(node: &Facts, deployment: &[&Facts]) -> Vec<Checked> {
    if !deployment.iter().any(|other| other.is_in_majority_mode()) {
        return Vec::new();
    }
    let mut verdicts = vec![("majority", same_settings(node, deployment))];
    if node.is_in_majority_mode() && node.has_keys && !node.is_replica() {
        verdicts.push(("quorum", quorum(node)));
    }
    if node.is_in_cluster()
        && let Some(allowed) = node.setting("cluster-allow-replica-migration")
    {
        verdicts.push(("migration", migration(allowed)));
    }
    verdicts
}

fn same_settings(node: &Facts, deployment: &[&Facts]) -> Verdict {
    let Some(nodes) = node.quorum_nodes() else {
        return fail(
            "this node's module is too old for majority mode",
            "upgrade it",
        );
    };
    for other in deployment {
        let differs = |name: &str, here: u64, there: Option<u64>| {
            let there = there.filter(|&there| there != here)?;
            Some(format!(
                "{name} is {here} here and {there} on {}",
                other.address
            ))
        };
        let in_config =
            |name| differs(name, node.setting_number(name)?, other.setting_number(name));
        let difference = differs("lock.quorum-nodes", nodes, other.quorum_nodes())
            .or_else(|| SHARED_SETTINGS.into_iter().find_map(in_config));
        if let Some(problem) = difference {
            return fail(problem, "give every node the same");
        }
    }
    pass(format!("on, for {nodes} nodes"))
}

/// How many more of a primary's group may fail.
fn quorum(primary: &Facts) -> Verdict {
    let nodes = primary.count("lock_quorum_nodes");
    let [attached, counted, needed] = ["attached", "counted", "needed"]
        .map(|it| primary.count(&format!("lock_quorum_links_{it}")));
    let spare = counted.saturating_sub(needed);
    let young = match attached.saturating_sub(counted) {
        0 => String::new(),
        young => format!(", of which {young} attached too lately to count"),
    };
    let there = attached + 1;
    let state = format!("{there} of {nodes} nodes are there{young}; {spare} more may fail");
    if there < nodes {
        warn(state, "start or reconnect the others")
    } else if there > nodes {
        warn(state, "detach a replica")
    } else if counted < attached {
        warn(state, "wait for lock.grace-ms")
    } else if spare == 0 {
        warn(state, "use three nodes or more")
    } else {
        pass(state)
    }
}

fn migration(allowed: &str) -> Verdict {
    if allowed == "no" {
        return pass("replicas stay in their shard");
    }
    fail(
        "a replica can leave for another shard",
        "set cluster-allow-replica-migration no",
    )
}
