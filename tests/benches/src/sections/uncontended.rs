//! The server's CPU for a lock that nobody else wants.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use holdfast_testkit::{Builder, Connection, Server};

use crate::Options;
use crate::machine::{Core, CpuMicros};
use crate::product::Product;
use crate::recipe::{self, DEPTH, Recipe, keys};
use crate::stats::{Samples, paired_rounds};
use crate::table::Table;

/// A process keeps its luck in memory layout, so the servers are replaced after this many rounds.
const ROUNDS_BETWEEN_RESTARTS: usize = 7;

/// The journal's thread does its work once a second.
pub(super) const JOURNAL_CATCHES_UP: Duration = Duration::from_millis(1100);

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
    recipe: Recipe,
    is_other_build: bool,
    server: Builder,
    /// Microseconds for a pair, in each round.
    micros: Samples,
    /// The part of that which other threads than the main one took, between restarts.
    background_micros: Samples,
}

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for (name, depth, locks) in [("Pipelined", DEPTH, 4000), ("Unpipelined", 1, 1000)] {
        let mut table = Table::new(format!("{name}, as a ratio to the first row:"));
        for product in products {
            let (mut rows, rounds) = (rows(options, product), options.rounds_or(35));
            Core::Measured.run(|| measure(&mut rows, rounds, &keys(0..locks), depth))?;
            tabulate(&rows, |row, text| table.set(row, &product.name, text));
        }
        tables.push(table);
    }
    Ok(tables)
}

fn tabulate(rows: &[Row], mut cell: impl FnMut(&str, String)) {
    let of = |recipe| {
        let row = rows.iter().find(|it| it.recipe == recipe);
        row.expect("each recipe has this build's row first")
    };
    let (base, ours) = (&rows[0], of(Recipe::Holdfast));
    cell(
        base.recipe.label(),
        format!("*{:.2} µs*", base.micros.median()),
    );
    for row in &rows[1..] {
        let label = row.recipe.label();
        if row.is_other_build {
            let ratios = of(row.recipe).micros.over(&row.micros);
            cell(&format!("{label}, over the other build"), ratios.spread());
        } else {
            cell(label, row.micros.over(&base.micros).spread());
        }
    }
    let ratios = ours.micros.over(&of(Recipe::SetScript).micros);
    cell("Holdfast, over the script's row", ratios.spread());
    let background = ours.background_micros.median();
    cell(
        "Holdfast's share on other threads",
        format!("*{background:.2} µs*"),
    );
}

fn rows(options: &Options, product: &Product) -> Vec<Row> {
    let mut rows = Vec::new();
    for recipe in RECIPES.into_iter().filter(|it| it.runs_on(product)) {
        let row = |is_other_build, server| Row {
            recipe,
            is_other_build,
            server,
            micros: Samples::default(),
            background_micros: Samples::default(),
        };
        rows.push(row(false, product.builder_for(recipe)));
        if let Some(module) = options.against.as_ref().filter(|_| recipe.is_ours()) {
            rows.push(row(true, product.builder().module(module)));
        }
    }
    rows
}

/// The main thread is timed in each round. Other threads do a round's work later, so all that they
/// use between two restarts is shared among those rounds.
fn measure(rows: &mut [Row], rounds: usize, keys: &[String], depth: usize) -> Result<()> {
    let pairs = keys.len() as f64;
    let background = |(.., server): &(_, _, Server)| CpuMicros::of(server.pid()).other_threads;
    for done in (0..rounds).step_by(ROUNDS_BETWEEN_RESTARTS) {
        let mut servers = Vec::from_iter(rows.iter().map(start));
        let rounds = ROUNDS_BETWEEN_RESTARTS.min(rounds - done);
        let at_first = Vec::from_iter(servers.iter().map(background));
        let measured = paired_rounds(rounds, &mut servers, |(recipe, c, server)| {
            let before = CpuMicros::of(server.pid()).main_thread;
            recipe.cycle(c, keys, depth);
            Ok((CpuMicros::of(server.pid()).main_thread - before) / pairs)
        })?;
        sleep(JOURNAL_CATCHES_UP);
        for (index, row) in rows.iter_mut().enumerate() {
            // The round that warms up gave them work too.
            let all_pairs = pairs * (rounds + 1) as f64;
            let share = (background(&servers[index]) - at_first[index]) / all_pairs;
            row.background_micros.0.push(share);
            (row.micros.0).extend(measured[index].iter().map(|main| main + share));
        }
    }
    Ok(())
}

fn start(row: &Row) -> (Recipe, Connection, Server) {
    let server = row.server.clone().start();
    (row.recipe, connect(&server), server)
}

pub(super) fn connect(server: &Server) -> Connection {
    recipe::prepare(server);
    let mut c = server.connect();
    // Other keys keep the server's tables from shrinking and growing with each batch.
    Recipe::SetDel.acquire_all(&mut c, &keys(1_000_000..1_001_100));
    c
}
