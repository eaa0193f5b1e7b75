//! The server's CPU for a lock that nobody else wants.

use anyhow::Result;
use holdfast_testkit::{Builder, Connection, Server};

use crate::Options;
use crate::machine::{Core, cpu_micros};
use crate::product::Product;
use crate::recipe::{self, DEPTH, Recipe, keys};
use crate::stats::{Samples, paired_rounds};
use crate::table::Table;

/// A process keeps its luck in memory layout, so the servers are replaced after this many rounds.
const ROUNDS_BETWEEN_RESTARTS: usize = 7;

/// The first is the base of the ratios.
const RECIPES: [Recipe; 6] = [
    Recipe::SetDel,
    Recipe::Holdfast,
    Recipe::HoldfastClient,
    Recipe::SetScript,
    Recipe::SetDelex,
    Recipe::SetDelifeq,
];

struct Row {
    label: String,
    recipe: Recipe,
    server: Builder,
    /// The index of the row that this one is divided by.
    base: usize,
}

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for (name, depth, locks) in [("Pipelined", DEPTH, 4000), ("Unpipelined", 1, 400)] {
        let mut table = Table::new(format!("{name}, as a ratio to the first row:"));
        for product in products {
            let (rows, rounds) = (rows(options, product), options.rounds_or(35));
            let micros = Core::Measured.run(|| measure(&rows, rounds, &keys(0..locks), depth))?;
            let base = format!("*{:.2} µs*", micros[0].median());
            table.set(&rows[0].label, &product.name, base);
            for (row, samples) in rows.iter().zip(&micros).skip(1) {
                let ratios = samples.over(&micros[row.base]);
                table.set(&row.label, &product.name, ratios.spread());
            }
        }
        tables.push(table);
    }
    Ok(tables)
}

fn rows(options: &Options, product: &Product) -> Vec<Row> {
    let mut rows = Vec::new();
    for recipe in RECIPES.into_iter().filter(|it| it.runs_on(product)) {
        rows.push(Row {
            label: recipe.label().to_owned(),
            recipe,
            server: product.builder_for(recipe),
            base: 0,
        });
        if let Some(module) = options.against.as_ref().filter(|_| recipe.is_ours()) {
            rows.push(Row {
                label: format!("The other build, over {}", recipe.label()),
                recipe,
                server: product.builder().module(module),
                base: rows.len() - 1,
            });
        }
    }
    rows
}

/// Each row's microseconds for a pair, in each round.
fn measure(rows: &[Row], rounds: usize, keys: &[String], depth: usize) -> Result<Vec<Samples>> {
    let mut all = vec![Samples::default(); rows.len()];
    for done in (0..rounds).step_by(ROUNDS_BETWEEN_RESTARTS) {
        let mut servers = Vec::from_iter(rows.iter().map(start));
        let rounds = ROUNDS_BETWEEN_RESTARTS.min(rounds - done);
        let measured = paired_rounds(rounds, &mut servers, |(recipe, c, server)| {
            let micros = cpu_micros(server.pid(), || recipe.cycle(c, keys, depth));
            Ok(micros / keys.len() as f64)
        })?;
        for (samples, more) in all.iter_mut().zip(measured) {
            samples.0.extend(more);
        }
    }
    Ok(all)
}

fn start(row: &Row) -> (Recipe, Connection, Server) {
    let server = row.server.clone().start();
    recipe::load_script(&server);
    let mut c = server.connect();
    // Other keys keep the server's tables from shrinking and growing with each batch.
    Recipe::SetDel.acquire_all(&mut c, &keys(1_000_000..1_001_100));
    (row.recipe, c, server)
}
