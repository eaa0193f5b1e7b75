//! Confirmed locks on three nodes, beside etcd and ZooKeeper.

use std::time::Duration;

use anyhow::Result;

use crate::load::trio::{Storage, Trio};
use crate::load::{Load, Outcome, PEER_TRIOS, Protocol};
use crate::product::Product;
use crate::stats::{Samples, paired_rounds};
use crate::table::{Table, thousands};
use crate::{Options, chart, page};

/// Long enough to include what the journal's threads do each second.
const ROUND: Duration = Duration::from_secs(1);
const LOADS: [(&str, Load); 2] = [
    ("Separate locks, pairs/s", Load::apart(50, ROUND)),
    ("One lock, grants/s", Load::together(32, 0, ROUND)),
];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Holdfast,
    Peer(Storage),
    /// Holdfast with another server, client, setting or build.
    Variant,
}

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let mut rows = start(options, products)?;
    for (_, trio) in &rows {
        trio.warm_up(&LOADS.map(|(_, load)| load))?;
    }
    let mut headline = Table::new("group", "Three nodes:");
    let mut variants = Table::new("group-variants", "As a ratio to Holdfast's usual row:");
    let mut panels = Vec::new();
    for (column, load) in LOADS {
        let rates = measure(&rows, options.rounds_or(7), load, |it| it.grants_a_second)?;
        let (ours, mut bars) = (&rates[0], Vec::new());
        for ((kind, trio), rate) in rows.iter().zip(&rates) {
            let label = trio.leader.label.as_str();
            if *kind == Kind::Variant {
                variants.set(label, column, rate.over(ours).spread());
            } else {
                headline.set(label, column, thousands(rate.median()));
                bars.push((label, rate.median()));
            }
        }
        for storage in Storage::ALL {
            let peers = (rows.iter().zip(&rates)).filter(|(row, _)| row.0 == Kind::Peer(storage));
            let rates = peers.map(|(_, rate)| rate);
            if let Some(faster) = rates.max_by(|a, b| a.median().total_cmp(&b.median())) {
                let row = format!("Holdfast over the faster, on {storage}");
                headline.set(&row, column, ours.over(faster).spread());
            }
        }
        panels.push((column, bars));
    }
    if options.update {
        page::write_chart(&chart::draw(&panels))?;
    }
    rows.retain(|(kind, _)| *kind != Kind::Variant);
    Ok(vec![headline, variants, details(options, &rows)?])
}

/// The first row is Holdfast on the first product.
fn start(options: &Options, products: &[Product]) -> Result<Vec<(Kind, Trio)>> {
    let usual = |it: &Product| {
        let label = format!("Holdfast, {}", it.name);
        Trio::holdfast(&label, Protocol::Holdfast, it.builder())
    };
    let mut rows = vec![(Kind::Holdfast, usual(&products[0]))];
    for storage in Storage::ALL {
        for start in options.wanted(PEER_TRIOS) {
            rows.push((Kind::Peer(storage), start(storage)?));
        }
    }
    let node = products[0].builder();
    let unconfirmed = node.clone().module_args("quorum-nodes 1");
    let mut variants = Vec::from_iter(products[1..].iter().map(usual));
    variants.extend([
        Trio::holdfast("Bare sockets", Protocol::HoldfastBare, node.clone()),
        Trio::holdfast("`lock.quorum-nodes 1`", Protocol::Holdfast, unconfirmed),
    ]);
    if let Some(module) = &options.against {
        let node = node.module(module);
        variants.push(Trio::holdfast("The other build", Protocol::Holdfast, node));
    }
    rows.extend(variants.into_iter().map(|trio| (Kind::Variant, trio)));
    Ok(rows)
}

fn details(options: &Options, rows: &[(Kind, Trio)]) -> Result<Table> {
    let mut table = Table::new("group-details", "Under other loads:");
    let mut column = |name, load, figure| -> Result<()> {
        let results = measure(rows, options.rounds_or(3), load, figure)?;
        for ((_, trio), samples) in rows.iter().zip(results) {
            table.set(&trio.leader.label, name, thousands(samples.median()));
        }
        Ok(())
    };
    let (alone, holding) = (Load::apart(1, ROUND / 2), Load::together(32, 1, ROUND));
    let [micros, rate]: [Figure; 2] = [|it| 1e6 / it.grants_a_second, |it| it.grants_a_second];
    column("One client, µs a pair", alone, micros)?;
    column("One lock, held for 1 ms, grants/s", holding, rate)?;
    Ok(table)
}

type Figure = fn(Outcome) -> f64;

fn measure(
    rows: &[(Kind, Trio)],
    rounds: usize,
    load: Load,
    figure: Figure,
) -> Result<Vec<Samples>> {
    let mut endpoints = Vec::from_iter(rows.iter().map(|(_, trio)| trio.leader.endpoint));
    let results = paired_rounds(rounds, &mut endpoints, |it| load.run(*it).map(figure))?;
    Ok(results.into_iter().map(Samples).collect())
}
