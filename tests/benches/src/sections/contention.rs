//! Many clients on one lock.

use std::time::Duration;

use anyhow::Result;
use rand::seq::SliceRandom;

use crate::Options;
use crate::chart::Chart;
use crate::load::{Deployment, Load, Outcome, Protocol};
use crate::product::Product;
use crate::report::{Bound, Report, Table, thousands};
use crate::stats::Samples;

const CLIENTS: usize = 32;
const HOLDS: [Duration; 2] = [Duration::ZERO, Duration::from_millis(1)];
const RUNS: usize = 3;

pub fn run(options: &Options, products: &[Product]) -> Result<Report> {
    let deployments = deploy(products)?;
    let duration = options.duration(1200);
    let headline = Load {
        clients: CLIENTS,
        locks: 1,
        hold: Duration::ZERO,
        duration,
        lease: Duration::from_secs(60),
    };
    // ZooKeeper is slow until the JVM has compiled it.
    for peer in deployments
        .iter()
        .filter(|deployment| deployment.redis().is_none())
    {
        Load {
            duration: 4 * duration,
            ..headline
        }
        .run(peer)?;
    }
    let mut report = Report::new();
    let mut all = Vec::new();
    for hold in HOLDS {
        let load = Load { hold, ..headline };
        let outcomes = median_runs(load, &deployments, RUNS)?;
        report.tables.push(tabulate(load, &deployments, &outcomes));
        judge_rates(&mut report, hold, &deployments, &outcomes);
        if hold.is_zero() {
            let svg = draw(&deployments, &outcomes).svg();
            report.chart = svg.map(|svg| ("contention.svg", svg));
        }
        all.push(outcomes);
    }
    for (index, deployment) in plain_holdfast(&deployments) {
        judge_queue(&mut report, &deployment.label, index, &all);
    }
    Ok(report)
}

/// The rows that hardly depend on the server's version run on the first product only.
fn deploy(products: &[Product]) -> Result<Vec<Deployment>> {
    let on_each = |protocol| {
        products
            .iter()
            .map(move |product| Deployment::on(product, protocol))
    };
    let polling = [Protocol::PollQuickly, Protocol::PollSlowly];
    Ok(on_each(Protocol::Holdfast)
        .chain(on_each(Protocol::HoldfastBare))
        .chain([Deployment::durable_holdfast(&products[0])])
        .chain(polling.map(|protocol| Deployment::on(&products[0], protocol)))
        .chain(Deployment::peers()?)
        .collect())
}

/// Runs the load on every deployment in shuffled turns, and keeps each one's median run by rate.
fn median_runs(load: Load, deployments: &[Deployment], runs: usize) -> Result<Vec<Outcome>> {
    let mut outcomes: Vec<Vec<Outcome>> = deployments.iter().map(|_| Vec::new()).collect();
    let mut order = Vec::from_iter(0..deployments.len());
    for _ in 0..runs {
        order.shuffle(&mut rand::rng());
        for &index in &order {
            outcomes[index].push(load.run(&deployments[index])?);
        }
    }
    let median = |mut outcomes: Vec<Outcome>| {
        outcomes.sort_by(|a, b| a.grants_a_second.total_cmp(&b.grants_a_second));
        outcomes.swap_remove(runs / 2)
    };
    Ok(outcomes.into_iter().map(median).collect())
}

fn tabulate(load: Load, deployments: &[Deployment], outcomes: &[Outcome]) -> Table {
    let caption = format!(
        "{} clients, a hold of {} ms:",
        load.clients,
        load.hold.as_millis()
    );
    let mut table = Table::new(caption, "");
    for (deployment, outcome) in deployments.iter().zip(outcomes) {
        let mut cell = |column, text| table.set(&deployment.label, column, text);
        cell(
            "Disk",
            (if deployment.syncs { "yes" } else { "no" }).to_owned(),
        );
        cell("Grants/s", thousands(outcome.grants_a_second));
        cell(
            "Hand-off, ms",
            format!("{:.2}", outcome.hand_offs_ms.median()),
        );
        cell("Worst wait, ms", thousands(outcome.worst_wait_ms));
        cell("Fairness", format!("{:.3}", outcome.fairness));
        if let Some(requests) = outcome.requests_a_grant {
            cell("Requests a grant", format!("{requests:.1}"));
        }
        cell(
            "Clients busy",
            format!("{:.0}%", outcome.generator_busy * 100.0),
        );
    }
    table
}

fn plain_holdfast(deployments: &[Deployment]) -> impl Iterator<Item = (usize, &Deployment)> {
    let all = deployments.iter().enumerate();
    all.filter(|(_, deployment)| deployment.is_ours() && !deployment.syncs)
}

fn judge_rates(report: &mut Report, hold: Duration, all: &[Deployment], outcomes: &[Outcome]) {
    let peers = all.iter().zip(outcomes);
    for (peer, theirs) in peers.filter(|(peer, _)| peer.redis().is_none()) {
        let claim = format!(
            "Grants a second with a hold of {hold:?}, over {}",
            peer.server
        );
        for (index, ours) in plain_holdfast(all) {
            let ratio = outcomes[index].grants_a_second / theirs.grants_a_second;
            report.target(&claim, &ours.label, ratio, Bound::AtLeast(1.0));
        }
    }
}

fn judge_queue(report: &mut Report, server: &str, index: usize, all: &[Vec<Outcome>]) {
    let outcomes = || all.iter().map(|row| &row[index]);
    let requests = outcomes().filter_map(|outcome| outcome.requests_a_grant);
    if let Some(most) = requests.reduce(f64::max) {
        let claim = "Requests a grant, the most of any load";
        report.target(claim, server, most, Bound::AtMost(2.0));
    }
    let fairness = Samples::from_iter(outcomes().map(|outcome| outcome.fairness)).quantile(0.0);
    report.target(
        "Fairness, the least of any load",
        server,
        fairness,
        Bound::AtLeast(0.99),
    );
}

fn draw(deployments: &[Deployment], outcomes: &[Outcome]) -> Chart {
    let mut chart = Chart::new("Grants a second, with 32 clients on one lock and no hold");
    for (syncs, group) in [(false, "In memory"), (true, "Synced to disk")] {
        chart.group(group);
        let rows = deployments.iter().zip(outcomes);
        for (deployment, outcome) in rows.filter(|(deployment, _)| deployment.syncs == syncs) {
            let rate = outcome.grants_a_second;
            let text = format!("{}, fairness {:.2}", thousands(rate), outcome.fairness);
            chart.bar(&deployment.label, rate, text, deployment.is_ours());
        }
    }
    chart
}
