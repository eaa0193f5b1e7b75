//! How a node stands in its group, and whether the nodes agree on how groups work.

use super::facts::Facts;
use super::verdict::{Checked, Verdict, fail, pass, problem_and_cure, warn};

/// The value of `lock.quorum-nodes` that makes each primary a group of one.
const OPTED_OUT: u64 = 1;

pub fn all(node: &Facts, deployment: &[&Facts]) -> Vec<Checked> {
    if !node.has_journal() {
        return Vec::new();
    }
    let mut others = deployment.iter().filter(|other| other.has_journal());
    let difference = others.find_map(|other| difference(node, other));
    let difference = difference.map(|it| ("settings", fail(it, "give every node the same")));
    let standing = standing(node).map(|verdict| ("group", verdict));
    standing.into_iter().chain(difference).collect()
}

/// `None` for a primary that cannot grant and warns of nothing else: `grants` says why.
fn standing(node: &Facts) -> Option<Verdict> {
    if let Some(text) = node.text("lock_warning_text") {
        let (problem, cure) = problem_and_cure(&text);
        Some(warn(problem, cure))
    } else if node.quorum_nodes() == OPTED_OUT {
        Some(opted_out(node))
    } else if node.is_replica() {
        Some(replica(node))
    } else {
        (node.count("lock_can_grant") == 1).then(|| primary(node))
    }
}

fn opted_out(node: &Facts) -> Verdict {
    if !node.is_replica() && node.count("connected_slaves") == 0 {
        return pass("it is alone");
    }
    warn(
        "with lock.quorum-nodes 1, a failover can let a second holder in",
        "remove that setting from every node",
    )
}

fn replica(node: &Facts) -> Verdict {
    match (node.count("lock_following"), node.count("lock_is_member")) {
        (0, _) => warn(
            "it does not follow its primary's journal, so it confirms nothing",
            "wait for it to connect, or see its log",
        ),
        (_, 0) => pass("it follows its primary's journal, but is no member"),
        _ => pass("it is a member"),
    }
}

fn primary(node: &Facts) -> Verdict {
    let [members, present, tolerated] = ["members", "members_present", "failures_tolerated"]
        .map(|field| node.count(&format!("lock_{field}")));
    if members == 1 {
        return pass("it is alone");
    }
    let state =
        format!("{present} of {members} members are present, and {tolerated} more may fail");
    let member = |index| node.info(&format!("lock_member{index}"));
    let mut lines = (0..members).filter_map(member);
    let Some(absent) = lines.find(|line| part(line, "state") != "present") else {
        return pass(state);
    };
    let (name, id) = (part(&absent, "name"), part(&absent, "id"));
    let cure = format!("start {name}, or run LOCK.FORGET {id} if it is gone for good");
    warn(state, cure)
}

/// One value of a line such as `id=1f,state=present`.
fn part<'a>(line: &'a str, name: &str) -> &'a str {
    let value = |pair: &'a str| pair.strip_prefix(name)?.strip_prefix('=');
    line.split(',').find_map(value).unwrap_or_default()
}

fn difference(node: &Facts, other: &Facts) -> Option<String> {
    let differs = |name: &&str| {
        let (here, there) = (node.setting_number(name)?, other.setting_number(name)?);
        let address = &other.address;
        (here != there).then(|| format!("{name} is {here} here and {there} on {address}"))
    };
    let mut shared = vec!["lock.quorum-nodes"];
    if node.quorum_nodes() > OPTED_OUT {
        shared.push("lock.grace-ms");
        // With a grace period, a primary founds a new group once the others' leases must be over.
        if node.setting_number("lock.grace-ms") > Some(0) {
            shared.extend(["lock.max-lease-ms", "lock.quorum-timeout-ms"]);
        }
    }
    shared.iter().find_map(differs)
}
