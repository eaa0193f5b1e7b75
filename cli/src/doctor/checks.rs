//! The rules, each from one node's facts and those of the whole deployment.

use super::facts::Facts;
use super::verdict::{Checked, Verdict, fail, fail_if, pass, warn};
use super::{granting, majority};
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
    verdicts.extend(version(node).map(|verdict| ("version", verdict)));
    verdicts.push(("eviction", eviction(node)));
    let has_replicas = |node: &&Facts| node.info_number("connected_slaves") > Some(0);
    let replicated = (deployment.iter()).any(|node| node.is_replica() || has_replicas(node));
    match Grace::of(node, deployment) {
        Some(grace) => {
            verdicts.push(("persistence", persistence(node, &grace)));
            verdicts.push(("grace", grace.verdict(replicated)));
        }
        None => {
            let problem = "CONFIG GET is not allowed, so persistence and grace are not checked";
            verdicts.push(("settings", warn(problem, "use a user who may run it")));
        }
    }
    verdicts.extend(replication(node).map(|verdict| ("replication", verdict)));
    verdicts.extend(majority::all(node, deployment));
    verdicts.push(("clock", clock(node, deployment, floor_lead_ms)));
    verdicts
}

fn module(node: &Facts) -> Verdict {
    match node.quorum_nodes() {
        Some(_) => pass("loaded"),
        None => warn(
            "an older release is loaded, which lacks commands that the clients use",
            "upgrade it, as docs/upgrading.md says",
        ),
    }
}

/// `None` for a version with no known fault.
fn version(node: &Facts) -> Option<Verdict> {
    let version = node.info("redis_version")?;
    let patch: u32 = version.strip_prefix("7.0.")?.parse().ok()?;
    let problem = format!("on {version}, WAIT can confirm a handed-over grant that no replica has");
    (patch < 12).then(|| warn(problem, "upgrade to 7.0.12 or later"))
}

fn eviction(node: &Facts) -> Verdict {
    if !node.may_evict() {
        return pass("keys are never evicted");
    }
    let policy = node.info("maxmemory_policy").unwrap_or_default();
    let effect = match node.setting("lock.allow-eviction") {
        Some("no") => "new grants are refused",
        _ => "a held lock can vanish",
    };
    fail(
        format!("under {policy}, {effect}"),
        "set maxmemory-policy noeviction",
    )
}

fn persistence(node: &Facts, grace: &Grace) -> Verdict {
    let appends = node.setting("appendonly") == Some("yes");
    let syncs = appends && node.setting("appendfsync") == Some("always");
    if appends && node.info("aof_last_write_status").as_deref() != Some("ok") {
        fail("the last write to the AOF failed", "free or mend the disk")
    } else if appends && node.default_user_can_replay == Some(false) {
        let risk = "most servers then drop hand-offs when they replay the AOF";
        let problem = format!("the user default may not lock every key, and {risk}");
        fail_if(
            !grace.is_enough(),
            problem,
            "use `user default off ~* &* +@all`",
        )
    } else if syncs && node.default_user_can_replay.is_none() && !grace.is_enough() {
        let unknown = "whether the user default can replay the AOF is not checked";
        warn(
            format!("ACL DRYRUN is not allowed, so {unknown}"),
            "use a user who may run it",
        )
    } else if syncs {
        pass("each grant is on disk before its reply")
    } else if grace.is_enough() {
        pass("a restart can lose grants, but grace outlasts them")
    } else {
        let cure = "set appendonly yes and appendfsync always, or use grace";
        fail("a restart can forget a holder", cure)
    }
}

/// A node's grace period, beside the longest that a lease granted anywhere can last.
struct Grace {
    period_ms: u64,
    needed_ms: u64,
    in_majority_mode: bool,
}

impl Grace {
    fn of(node: &Facts, deployment: &[&Facts]) -> Option<Self> {
        let lease_ms = |other: &&Facts| {
            let confirming = other.setting_number("lock.quorum-timeout-ms");
            let confirming = confirming
                .filter(|_| other.is_in_majority_mode())
                .unwrap_or(0);
            Some(
                other.setting_number("lock.max-lease-ms")?
                    + confirming
                    + other.clock.skew_ms(node.clock),
            )
        };
        Some(Self {
            period_ms: node.setting_number("lock.grace-ms")?,
            needed_ms: deployment.iter().filter_map(lease_ms).max()?,
            in_majority_mode: node.is_in_majority_mode(),
        })
    }

    fn is_enough(&self) -> bool {
        self.period_ms >= self.needed_ms
    }

    fn verdict(&self, replicated: bool) -> Verdict {
        let Self {
            period_ms: period,
            needed_ms: needed,
            in_majority_mode,
        } = self;
        let timeout = if *in_majority_mode {
            " plus the quorum timeout"
        } else {
            ""
        };
        let lease = format!("the longest lease{timeout} plus skew ({needed} ms)");
        match (self.is_enough(), replicated) {
            (true, _) if *in_majority_mode || !replicated => {
                pass(format!("{period} ms covers {lease}"))
            }
            (true, _) => {
                let limit =
                    "a partition or a pause also needs majority mode, or clients that confirm";
                pass(format!("{period} ms covers {lease}; {limit}"))
            }
            (false, false) if *period == 0 => pass("off, and there is no failover"),
            (false, _) if *period == 0 => {
                let cure = "set lock.max-lease-ms, and lock.grace-ms above it";
                fail("off, so a failover can lose a grant", cure)
            }
            (false, _) => {
                let cure = "raise lock.grace-ms or lower lock.max-lease-ms";
                fail_if(
                    replicated,
                    format!("{period} ms is less than {lease}"),
                    cure,
                )
            }
        }
    }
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
