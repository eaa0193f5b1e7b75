//! Many clients on one lock of a lone server.

use std::time::Duration;

use anyhow::Result;

use crate::Options;
use crate::load::{Deployment, LONE_PEERS, Load, Outcome, Protocol};
use crate::product::Product;
use crate::stats::paired_rounds;
use crate::table::{Table, thousands};

const CLIENTS: usize = 32;

pub fn run(options: &Options, products: &[Product]) -> Result<Table> {
    let mut deployments = deploy(products);
    for start in options.wanted(LONE_PEERS) {
        deployments.push(start()?);
    }
    let mut table = Table::new("contention", format!("{CLIENTS} clients on one lock:"));
    for hold_ms in [0, 1] {
        let load = Load::together(CLIENTS, hold_ms, Duration::from_secs(1));
        let measure = |it: &mut Deployment| load.run(it.endpoint);
        let all_runs = paired_rounds(options.rounds_or(3), &mut deployments, measure)?;
        for (deployment, mut runs) in deployments.iter().zip(all_runs) {
            runs.sort_by(|a, b| a.grants_a_second.total_cmp(&b.grants_a_second));
            let row = format!("A hold of {hold_ms} ms: {}", deployment.label);
            tabulate(&mut table, &row, &runs[runs.len() / 2]);
        }
    }
    Ok(table)
}

/// The rows that hardly depend on the server's version run on the first product only.
fn deploy(products: &[Product]) -> Vec<Deployment> {
    use Protocol::{Holdfast, HoldfastBare, PollQuickly, PollSlowly};
    let first = &products[0];
    let on_each = products.iter().map(|it| Deployment::on(it, Holdfast));
    let on_first = [HoldfastBare, PollQuickly, PollSlowly].map(|it| Deployment::on(first, it));
    on_each.chain(on_first).collect()
}

fn tabulate(table: &mut Table, row: &str, run: &Outcome) {
    let mut cell = |column, text| table.set(row, column, text);
    cell("Grants/s", thousands(run.grants_a_second));
    cell("Hand-off, ms", format!("{:.2}", run.hand_offs_ms.median()));
    cell("Worst wait, ms", thousands(run.worst_wait_ms));
    cell("Fairness", format!("{:.3}", run.fairness));
}
