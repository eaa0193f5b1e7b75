//! The rules, each from one node's facts and those of the whole deployment.

use super::facts::Facts;
use super::failover::Patience;
use super::verdict::{Checked, Verdict, fail, fail_if, pass, warn};
use super::{granting, group};
use crate::output::span;

const NOTABLE_SKEW_MS: u64 = 50;
/// A failover can be this quick, and tokens then fall if the new primary's clock is behind.
const UNSAFE_SKEW_MS: u64 = 1000;

pub fn all(node: &Facts, deployment: &[&Facts]) -> Vec<Checked> {
    let Some(floor_lead_ms) = node.info_number("lock_floor_lead_ms") else {
        let problem = "the lock module is not loaded; as a replica, it would drop every grant";
        let cure = "add loadmodule /path/to/libholdfast.so to its configuration, and restart it";
        return vec![("module", fail(problem, cure))];
    };
    let mut verdicts = vec![("module", module(node))];
    if node.has_keys {
        verdicts.extend(granting::all(node));
    }
    verdicts.extend(node.cluster.as_ref().map(|it| ("cluster", it.verdict())));
    verdicts.extend(Patience::of_cluster(node, deployment).map(|it| it.check(deployment)));
    verdicts.push(("eviction", eviction(node)));
    verdicts.extend(replication(node).map(|verdict| ("replication", verdict)));
    verdicts.extend(group::all(node, deployment));
    verdicts.push(("clock", clock(node, deployment, floor_lead_ms)));
    verdicts
}

fn module(node: &Facts) -> Verdict {
    if node.has_journal() {
        return pass("loaded");
    }
    warn(
        "an older release is loaded, with which a restart or a failover can lose a lock",
        "upgrade it, as docs/upgrading.md says",
    )
}

fn eviction(node: &Facts) -> Verdict {
    if !node.may_evict() {
        return pass("keys are never evicted");
    }
    let policy = node.info("maxmemory_policy").unwrap_or_default();
    let effect = match node.refuses_for_eviction() {
        true => "new grants are refused",
        false => "a held lock can vanish",
    };
    fail(
        format!("under {policy}, {effect}"),
        "set maxmemory-policy noeviction",
    )
}

/// `None` for a primary that is meant to be one.
fn replication(node: &Facts) -> Option<Verdict> {
    match node.info("master_link_status").as_deref() {
        Some("up") => Some(pass("follows its primary")),
        Some(_) => Some(fail(
            "the link to its primary is down",
            "wait for its sync, or see its log and check replicaof and masterauth",
        )),
        None if node.has_keys || node.is_in_cluster() => None,
        None => Some(fail(
            "it is a second primary",
            "wait for Sentinel to demote it, or run REPLICAOF on it",
        )),
    }
}

fn clock(node: &Facts, deployment: &[&Facts], floor_lead_ms: u64) -> Verdict {
    let skews = (deployment.iter()).map(|other| (other.clock.skew_ms(node.clock), &other.address));
    let (skew_ms, other) = skews.max().unwrap_or((0, &node.address));
    if skew_ms >= NOTABLE_SKEW_MS {
        let (skew, risk) = (span(skew_ms), "leases and tokens can shift by as much");
        let problem = format!("{skew} apart from {other}; {risk}");
        fail_if(
            skew_ms >= UNSAFE_SKEW_MS,
            problem,
            "have NTP slew both clocks",
        )
    } else if floor_lead_ms >= UNSAFE_SKEW_MS {
        let (lead, risk) = (span(floor_lead_ms), "lost writes could make them fall");
        let cure = "give every other primary the floor, with LOCK.TOKENFLOOR";
        warn(format!("tokens are {lead} ahead of it; {risk}"), cure)
    } else {
        pass(format!("no skew of {NOTABLE_SKEW_MS} ms or more"))
    }
}
