//! `holdfast doctor`: holds a deployment against docs/guarantees.md.

mod checks;
mod facts;
mod majority;
mod verdict;

use std::time::Duration;

use anyhow::Result;
use holdfast_client::Client;
use serde::Serialize;

use crate::exit;
use crate::output::{Format, one_line};
use facts::Facts;
use verdict::Status;

#[derive(Serialize)]
struct Finding {
    node: String,
    check: &'static str,
    status: Status,
    detail: String,
}

pub fn examine(client: &Client, format: &Format, timeout: Duration) -> Result<u8> {
    let (nodes, primaries) = (client.nodes()?, client.primaries()?);
    let gather = |node| Facts::gather(node, primaries.contains(node), timeout);
    let gathered: Vec<_> = nodes.iter().map(gather).collect();
    let deployment: Vec<_> = gathered.iter().flatten().collect();
    let mut findings = Vec::new();
    for (node, facts) in nodes.iter().zip(&gathered) {
        let verdicts = match facts {
            Ok(facts) => checks::all(facts, &deployment),
            Err(error) => vec![("reachable", (Status::Fail, one_line(error)))],
        };
        findings.extend(
            verdicts
                .into_iter()
                .map(|(check, (status, detail))| Finding {
                    node: node.to_string(),
                    check,
                    status,
                    detail,
                }),
        );
    }
    let mut lines = vec!["NODE\tCHECK\tSTATUS\tDETAIL".to_owned()];
    lines.extend(findings.iter().map(row));
    format.print(&findings, &lines)?;
    let failed = findings.iter().any(|found| found.status == Status::Fail);
    Ok(if failed { exit::NO } else { exit::OK })
}

fn row(finding: &Finding) -> String {
    let status = match finding.status {
        Status::Ok => "ok",
        Status::Warn => "warn",
        Status::Fail => "FAIL",
    };
    let (node, check, detail) = (&finding.node, finding.check, &finding.detail);
    format!("{node}\t{check}\t{status}\t{detail}")
}
