//! A lone server's CPU for a lock that nobody else wants.

use anyhow::Result;
use holdfast_testkit::Builder;

use crate::machine::CpuMicros;
use crate::product::Product;
use crate::recipe::{DEPTH, Recipe};
use crate::stats::Samples;
use crate::table::Table;
use crate::{Options, pair_cost};

/// Other keys keep a server's tables from shrinking and growing with each batch.
pub const HELD: usize = 1100;
pub const PIPELINED_PAIRS: usize = 100_000;

/// The first is the base of the ratios.
const RECIPES: [Recipe; 5] = [
    Recipe::SetScript,
    Recipe::HoldfastClient,
    Recipe::SetDelex,
    Recipe::SetDelifeq,
    Recipe::Holdfast,
];

struct Row {
    label: &'static str,
    recipe: Recipe,
    node: Builder,
    /// For a pair, in each round.
    costs: Vec<CpuMicros>,
}

impl Row {
    fn micros(&self) -> Samples {
        self.costs.iter().map(|it| it.all).collect()
    }

    /// The first row gives a time, and the others their ratio to it.
    fn cell(&self, base: &Self) -> String {
        match self.recipe == base.recipe {
            true => format!("*{:.2} µs*", base.micros().median()),
            false => self.micros().over(&base.micros()).spread(),
        }
    }
}

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let caption = "Server CPU for a pipelined pair, as a ratio to the first row:";
    let mut headline = Table::new("pipelined", caption);
    let caption = "Pipelined, as a ratio to the CPU of `SET NX PX` + script:";
    let mut details = Table::new("pipelined-details", caption);
    let mut single = Table::new("unpipelined", "Unpipelined, as a ratio to the first row:");
    for product in products {
        let rows = measure(
            options,
            product,
            options.rounds_or(7),
            PIPELINED_PAIRS,
            DEPTH,
        )?;
        let (base, ours) = (&rows[0], &rows[1]);
        for row in &rows {
            let table = match row.recipe {
                Recipe::Holdfast => &mut details,
                _ => &mut headline,
            };
            table.set(row.label, &product.name, row.cell(base));
        }
        let main_thread = Samples::from_iter(ours.costs.iter().map(|it| it.main_thread));
        let ratios = main_thread.over(&base.micros()).spread();
        details.set("The clients' form, main thread only", &product.name, ratios);

        let rows = measure(options, product, options.rounds_or(3), 8000, 1)?;
        for row in &rows {
            single.set(row.label, &product.name, row.cell(&rows[0]));
        }
    }
    Ok(vec![headline, details, single])
}

/// A process keeps its luck in memory layout, so each round has new servers.
fn measure(
    options: &Options,
    product: &Product,
    rounds: usize,
    pairs: usize,
    depth: usize,
) -> Result<Vec<Row>> {
    let row = |label, recipe, node| Row {
        label,
        recipe,
        node,
        costs: Vec::new(),
    };
    let recipes = RECIPES.into_iter().filter(|it| it.runs_on(product));
    let mut rows = Vec::from_iter(recipes.map(|it| row(it.label(), it, product.builder_for(it))));
    if let Some(module) = &options.against {
        let node = product.builder().module(module);
        rows.push(row("The other build", Recipe::HoldfastClient, node));
    }
    for _ in 0..rounds {
        let start = |row: &Row| pair_cost::start(row.node.clone(), row.recipe, HELD);
        let costs = pair_cost::measure(&Vec::from_iter(rows.iter().map(start)), pairs, depth)?;
        for (row, cost) in rows.iter_mut().zip(costs) {
            row.costs.push(cost);
        }
    }
    Ok(rows)
}
