//! Whether a primary would grant a free lock now, and each thing that stops it or soon would.

use super::facts::Facts;
use super::probe::Probe;
use super::verdict::{Checked, Verdict, fail, pass, problem_and_cure, warn};
use crate::output::span;

const LAST_TOKEN: u64 = (1 << 53) - 1;
const NEARLY_FULL_PERCENT: u64 = 90;
const MORE_MEMORY: &str = "free some, or raise maxmemory";

pub fn all(primary: &Facts) -> Vec<Checked> {
    let obstacles = obstacles(primary);
    let can_grant = obstacles.is_empty().then(|| pass("it can grant now"));
    let verdicts = obstacles.into_iter().chain(can_grant);
    let mut checked = Vec::from_iter(verdicts.map(|it| ("grants", it)));
    if let Some(Probe::Forbidden(None)) = primary.probe {
        let problem = "this user may not take locks, nor see whether another may";
        let cure = "allow it LOCK.ACQUIRE on lock:doctor-*, or ACL LIST and ACL DRYRUN";
        checked.push(("users", warn(problem, cure)));
    }
    for (used, limit, cure) in [
        ("used_memory", "maxmemory", MORE_MEMORY),
        (
            "connected_clients",
            "maxclients",
            "raise maxclients, since each waiter takes a connection",
        ),
    ] {
        let percent = (100 * primary.count(used)).checked_div(primary.count(limit));
        if let Some(percent @ NEARLY_FULL_PERCENT..) = percent {
            checked.push((
                "room",
                warn(format!("{percent}% of {limit} is in use"), cure),
            ));
        }
    }
    checked
}

fn obstacles(node: &Facts) -> Vec<Verdict> {
    if node.is_loading() {
        let left = span(1000 * node.count("loading_eta_seconds"));
        return vec![fail("it is loading its data", format!("wait about {left}"))];
    }
    if node.is_replica() {
        let [host, port] =
            ["master_host", "master_port"].map(|it| node.info(it).unwrap_or_default());
        let cure = "give the primary's URL or --sentinel, or promote it if the primary is gone";
        return vec![fail(format!("it is a replica of {host}:{port}"), cure)];
    }
    let mut found = refused_writes(node);
    if let Some(Probe::Forbidden(Some(false))) = node.probe {
        let cure = "give one LOCK.ACQUIRE and the keys, with ACL SETUSER";
        found.push(fail("no user that can log in may take a lock", cure));
    }
    if node.refuses_for_eviction() {
        found.push(fail("it may evict keys", "set maxmemory-policy noeviction"));
    }
    if node
        .count("lock_token_floor")
        .max(node.count("server_time_usec"))
        >= LAST_TOKEN
    {
        let cure =
            "fix its clock, and see \"A floor far ahead of the clock\" in docs/operations.md";
        found.push(fail("no token is left", cure));
    }
    found.extend(stated_reason(node));
    found
}

/// The module or the probe says whether writes are refused, and INFO says why.
fn refused_writes(node: &Facts) -> Vec<Verdict> {
    let reply = match &node.probe {
        Some(Probe::Refused(reply)) => reply.as_deref(),
        _ if node.reason() == "writes-refused" => None,
        _ => return Vec::new(),
    };
    let shows = |field, value| node.info(field).as_deref() == Some(value);
    let good_replicas = node.info_number("min_slaves_good_slaves");
    let wanted_replicas = node.setting_number("min-replicas-to-write");
    let causes = [
        (
            (1..=node.count("used_memory")).contains(&node.count("maxmemory")),
            "it is out of memory",
            MORE_MEMORY,
        ),
        (
            shows("aof_last_write_status", "err"),
            "it cannot write its AOF",
            "free or mend the disk",
        ),
        (
            shows("rdb_last_bgsave_status", "err"),
            "its last snapshot failed",
            "free or mend the disk, and run BGSAVE",
        ),
        (
            good_replicas.is_some_and(|good| wanted_replicas.is_none_or(|wanted| good < wanted)),
            "it has too few good replicas",
            "reconnect one, or lower min-replicas-to-write",
        ),
        (
            node.cluster.as_ref().is_some_and(|it| !it.is_up()),
            "its cluster is down",
            "mend what the cluster check finds",
        ),
        (
            shows("master_failover_state", "waiting-for-sync"),
            "a FAILOVER waits for a replica",
            "wait, or run FAILOVER ABORT",
        ),
    ];
    let causes = causes.into_iter().filter(|(applies, ..)| *applies);
    let mut found = Vec::from_iter(causes.map(|(_, problem, cure)| fail(problem, cure)));
    if found.is_empty() {
        found.push(match reply {
            Some(reply) => fail(format!("an acquire gets {reply}"), "see the server's log"),
            None => fail("its writes are paused", "wait, or run CLIENT UNPAUSE"),
        });
    }
    found
}

/// The module's own words, for each reason that the checks above cannot say more about.
fn stated_reason(node: &Facts) -> Option<Verdict> {
    let reason = node.reason();
    let is_covered = ["", "none", "writes-refused", "eviction"].contains(&reason.as_str());
    let grace_left_ms = node.count("lock_grace_left_ms");
    match node.text("lock_cannot_grant_text") {
        Some(text) if !is_covered => {
            let (problem, cure) = problem_and_cure(&text);
            Some(fail(problem, cure))
        }
        // An older module has no such words, and any module gives only its first reason.
        _ if grace_left_ms > 0 => {
            let cure = format!("wait {}", span(grace_left_ms));
            Some(fail("it is in a grace period", cure))
        }
        _ if is_covered => None,
        _ => Some(fail(format!("it cannot grant: {reason}"), "see its log")),
    }
}
