//! Many clients on one lock.

use std::time::Duration;

use anyhow::Result;

use crate::Options;
use crate::load::{Deployment, LONG_LEASE, Load, Outcome, Protocol};
use crate::product::Product;
use crate::stats::paired_rounds;
use crate::table::{Table, thousands};

const CLIENTS: usize = 32;

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let load = |hold_ms, duration_ms| Load {
        clients: CLIENTS,
        locks: 1,
        hold: Duration::from_millis(hold_ms),
        duration: Duration::from_millis(duration_ms),
        lease: LONG_LEASE,
    };
    let mut deployments = deploy(products);
    for peer in Deployment::peers()? {
        // ZooKeeper is slow until the JVM has compiled it.
        load(0, 4000).run(peer.endpoint)?;
        deployments.push(peer);
    }
    let mut tables = Vec::new();
    for hold_ms in [0, 1] {
        let measure = |it: &mut Deployment| load(hold_ms, 1000).run(it.endpoint);
        let all_runs = paired_rounds(options.rounds_or(3), &mut deployments, measure)?;
        let mut table = Table::new(format!("{CLIENTS} clients, a hold of {hold_ms} ms:"));
        for (deployment, mut runs) in deployments.iter().zip(all_runs) {
            runs.sort_by(|a, b| a.grants_a_second.total_cmp(&b.grants_a_second));
            tabulate(&mut table, deployment, &runs[runs.len() / 2]);
        }
        tables.push(table);
    }
    Ok(tables)
}

/// The rows that hardly depend on the server's version run on the first product only.
fn deploy(products: &[Product]) -> Vec<Deployment> {
    use Protocol::{Holdfast, HoldfastBare, PollQuickly, PollSlowly};
    let first = &products[0];
    let on_each = products.iter().map(|it| Deployment::on(it, Holdfast));
    let on_first = [HoldfastBare, PollQuickly, PollSlowly].map(|it| Deployment::on(first, it));
    on_each.chain(on_first).collect()
}

fn tabulate(table: &mut Table, deployment: &Deployment, run: &Outcome) {
    let mut cell = |column, text| table.set(&deployment.label, column, text);
    cell("Disk", (if deployment.syncs { "yes" } else { "no" }).into());
    cell("Grants/s", thousands(run.grants_a_second));
    cell("Hand-off, ms", format!("{:.2}", run.hand_offs_ms.median()));
    cell("Worst wait, ms", thousands(run.worst_wait_ms));
    cell("Fairness", format!("{:.3}", run.fairness));
}
