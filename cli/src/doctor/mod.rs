//! `holdfast doctor`: can this deployment grant now, what would stop it, and does it keep
//! docs/guarantees.md?

mod checks;
mod cluster;
mod facts;
mod failover;
mod granting;
mod group;
mod logins;
mod probe;
mod rights;
mod sentinels;
mod verdict;

use anyhow::Result;
use holdfast_client::{Deployment, Error, Node};
use serde::Serialize;

use crate::output::{Format, one_line};
use crate::{connect, exit};
use facts::Facts;
use sentinels::Sentinels;
use verdict::{Checked, Status, Verdict, fail_if};

#[derive(Serialize)]
struct Finding {
    node: String,
    check: &'static str,
    #[serde(flatten)]
    verdict: Verdict,
}

pub fn examine(options: &connect::Options, format: &Format) -> Result<u8> {
    let timeout = options.connect_timeout;
    let Deployment {
        nodes: given,
        service,
    } = options.deployment()?;
    let sentinels = service.map(|service| Sentinels::ask(&given, &service, timeout));
    let (mut nodes, primaries, failure) = match discover(options) {
        Ok((nodes, primaries)) => (nodes, primaries, None),
        Err(error @ (Error::Invalid(_) | Error::Authentication(_))) => return Err(error.into()),
        // The servers at which the search began may still tell why it failed.
        Err(error) => {
            let first = sentinels.as_ref().map_or(given, Sentinels::primaries);
            (first.clone(), first, Some(error))
        }
    };
    let members = nodes.len();
    for node in sentinels.iter().flat_map(Sentinels::nodes) {
        if !nodes.contains(node) {
            nodes.push(node.clone());
        }
    }

    let gather = |node| Facts::gather(node, primaries.contains(node), timeout);
    let gathered: Vec<_> = nodes.iter().map(gather).collect();
    let deployment: Vec<_> = gathered.iter().flatten().collect();
    let mut checked = Vec::from_iter(sentinels.iter().flat_map(|it| it.verdicts(&deployment)));
    for (index, (node, facts)) in nodes.iter().zip(&gathered).enumerate() {
        let verdicts = match facts {
            Ok(facts) => {
                let mut verdicts = checks::all(facts, &deployment);
                verdicts.extend(rights::all(node, facts, &deployment, timeout));
                verdicts
            }
            Err(error) => vec![out_of_reach(error, index < members)],
        };
        checked.extend(verdicts.into_iter().map(|it| (node, it)));
    }
    let finding = |(node, (check, verdict)): (&Node, Checked)| Finding {
        node: node.to_string(),
        check,
        verdict,
    };
    let findings = Vec::from_iter(checked.into_iter().map(finding));
    let mut lines = vec!["NODE\tCHECK\tSTATUS\tDETAIL".to_owned()];
    lines.extend(findings.iter().map(row));
    format.print(&findings, &lines)?;
    match failure {
        Some(error) => Err(error.into()),
        None if findings.iter().any(|it| it.verdict.status == Status::Fail) => Ok(exit::NO),
        None => Ok(exit::OK),
    }
}

/// Every node, and the primaries. The client's connections end here, since a server may have few left.
fn discover(options: &connect::Options) -> Result<(Vec<Node>, Vec<Node>), Error> {
    let client = options.client()?;
    Ok((client.nodes()?, client.primaries()?))
}

/// A replica that only the Sentinels remember stops nothing by itself.
fn out_of_reach(error: &Error, is_member: bool) -> Checked {
    let problem = one_line(error);
    let cures = [
        (
            "max number of clients",
            "close some connections, or raise maxclients",
        ),
        (
            "is busy running",
            "wait for the script, or end it with SCRIPT KILL or FUNCTION KILL",
        ),
        ("DENIED", "give it users, with deploy/secure.sh"),
        ("NOPERM", "use a user like oncall in deploy/users.conf"),
        ("authentication", "give every node the same users"),
        (
            "no answer",
            "wait for a CLIENT PAUSE to end, or restart a server that hangs",
        ),
    ];
    let known = cures.iter().find(|(sign, _)| problem.contains(sign));
    let otherwise = "start it, or mend its address or the network";
    let cure = known.map_or(otherwise, |(_, cure)| cure);
    ("reachable", fail_if(is_member, problem, cure))
}

fn row(finding: &Finding) -> String {
    let status = match finding.verdict.status {
        Status::Ok => "ok",
        Status::Warn => "warn",
        Status::Fail => "FAIL",
    };
    let (node, detail) = (one_line(&finding.node), one_line(&finding.verdict.detail));
    format!("{node}\t{}\t{status}\t{detail}", finding.check)
}
