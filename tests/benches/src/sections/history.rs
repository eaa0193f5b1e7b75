//! What keeping the history adds to a lone server's CPU for a pipelined pair.

use anyhow::Result;

use super::uncontended::{HELD, PIPELINED_PAIRS};
use crate::product::Product;
use crate::recipe::{DEPTH, Recipe};
use crate::stats::Samples;
use crate::table::Table;
use crate::{Options, pair_cost};

/// A process's luck in memory layout is as large as what is measured, so there are many rounds.
pub fn run(options: &Options, products: &[Product]) -> Result<Table> {
    let mut table = Table::new("history", "With the history, over the same server without:");
    for product in products {
        let ratios = (0..options.rounds_or(21)).map(|_| with_over_without(product));
        let ratios = ratios.collect::<Result<Samples>>()?;
        table.set("CPU for a pipelined pair", &product.name, ratios.spread());
    }
    Ok(table)
}

fn with_over_without(product: &Product) -> Result<f64> {
    let nodes = ["", "lock.history-mb 0"].map(|line| product.builder().config(line));
    let servers = nodes.map(|node| pair_cost::start(node, Recipe::HoldfastClient, HELD));
    let costs = pair_cost::measure(&servers, PIPELINED_PAIRS, DEPTH)?;
    Ok(costs[0].all / costs[1].all)
}
