//! The rules, each from one node's facts and those of the whole deployment.

use super::facts::Facts;
use super::majority;
use super::verdict::Status::{Fail, Ok as Pass, Warn};
use super::verdict::{Verdict, verdict};
use crate::output::span;

const NOTABLE_SKEW_MS: u64 = 50;
/// A failover can be this quick, and tokens then fall if the new primary's clock is behind.
const UNSAFE_SKEW_MS: u64 = 1000;

pub fn all(node: &Facts, deployment: &[&Facts]) -> Vec<(&'static str, Verdict)> {
    let Some(floor_lead_ms) = node.info_number("lock_floor_lead_ms") else {
        let detail = "the lock module is not loaded; as a replica, it would drop every grant";
        return vec![("module", verdict(Fail, detail))];
    };
    let mut verdicts = vec![("module", verdict(Pass, "loaded"))];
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
            let detail = "CONFIG GET is not allowed, so persistence and grace are not checked";
            verdicts.push(("settings", verdict(Warn, detail)));
        }
    }
    if node.is_replica() {
        verdicts.push(("replication", replication(node)));
    }
    verdicts.extend(majority::all(node, deployment));
    verdicts.push(("clock", clock(node, deployment, floor_lead_ms)));
    verdicts
}

/// `None` for a version with no known fault.
fn version(node: &Facts) -> Option<Verdict> {
    let version = node.info("redis_version")?;
    let patch: u32 = version.strip_prefix("7.0.")?.parse().ok()?;
    let fault = "WAIT can confirm a handed-over grant that no replica has";
    (patch < 12).then(|| {
        (
            Warn,
            format!("on {version}, {fault}; upgrade to 7.0.12 or later"),
        )
    })
}

fn eviction(node: &Facts) -> Verdict {
    let policy = node.info("maxmemory_policy").unwrap_or_default();
    if node.info_number("maxmemory") == Some(0) || policy == "noeviction" {
        return verdict(Pass, "keys are never evicted");
    }
    let effect = match node.setting("lock.allow-eviction") {
        Some("no") => "new grants are refused",
        _ => "a held lock can vanish",
    };
    let detail = format!("under {policy}, {effect}; set maxmemory-policy noeviction");
    (Fail, detail)
}

fn persistence(node: &Facts, grace: &Grace) -> Verdict {
    let appends = node.setting("appendonly") == Some("yes");
    let syncs = appends && node.setting("appendfsync") == Some("always");
    if appends && node.info("aof_last_write_status").as_deref() != Some("ok") {
        verdict(Fail, "the last write to the AOF failed")
    } else if appends && node.default_user_can_replay == Some(false) {
        let risk = "most servers then drop hand-offs when they replay the AOF";
        let cure = "use `user default off ~* &* +@all`";
        let status = if grace.is_enough() { Warn } else { Fail };
        (
            status,
            format!("the user default may not lock every key, and {risk}; {cure}"),
        )
    } else if syncs && node.default_user_can_replay.is_none() && !grace.is_enough() {
        let unknown = "whether the user default can replay the AOF is not checked";
        (Warn, format!("ACL DRYRUN is not allowed, so {unknown}"))
    } else if syncs {
        verdict(Pass, "each grant is on disk before its reply")
    } else if grace.is_enough() {
        verdict(Pass, "a restart can lose grants, but grace outlasts them")
    } else {
        let cure = "set appendonly yes and appendfsync always, or use grace";
        (Fail, format!("a restart can forget a holder; {cure}"))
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
                (Pass, format!("{period} ms covers {lease}"))
            }
            (true, _) => {
                let limit =
                    "a partition or a pause also needs majority mode, or clients that confirm";
                (Pass, format!("{period} ms covers {lease}; {limit}"))
            }
            (false, false) if *period == 0 => verdict(Pass, "off, and there is no failover"),
            (false, _) if *period == 0 => {
                let cure = "set lock.max-lease-ms, and lock.grace-ms above it";
                (Fail, format!("off, so a failover can lose a grant; {cure}"))
            }
            (false, _) => {
                let status = if replicated { Fail } else { Warn };
                let cure = "raise lock.grace-ms or lower lock.max-lease-ms";
                (status, format!("{period} ms is less than {lease}; {cure}"))
            }
        }
    }
}

fn replication(node: &Facts) -> Verdict {
    match node.info("master_link_status").as_deref() {
        Some("up") => verdict(Pass, "follows its primary"),
        _ => verdict(Fail, "the link to its primary is down"),
    }
}

fn clock(node: &Facts, deployment: &[&Facts], floor_lead_ms: u64) -> Verdict {
    let skews = (deployment.iter()).map(|other| (other.clock.skew_ms(node.clock), &other.address));
    let (skew_ms, other) = skews.max().unwrap_or((0, &node.address));
    if skew_ms >= NOTABLE_SKEW_MS {
        let status = if skew_ms < UNSAFE_SKEW_MS { Warn } else { Fail };
        let (skew, risk) = (span(skew_ms), "leases and tokens can shift by as much");
        (status, format!("{skew} apart from {other}; {risk}"))
    } else if floor_lead_ms >= UNSAFE_SKEW_MS {
        let (lead, risk) = (span(floor_lead_ms), "lost writes could make them fall");
        (Warn, format!("tokens are {lead} ahead of it; {risk}"))
    } else {
        (Pass, format!("no skew of {NOTABLE_SKEW_MS} ms or more"))
    }
}
