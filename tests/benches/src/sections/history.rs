//! What keeping the history adds to the server's CPU for a pipelined pair.

use std::thread::sleep;

use anyhow::Result;

use super::uncontended::{JOURNAL_CATCHES_UP, connect};
use crate::Options;
use crate::machine::{Core, CpuMicros};
use crate::product::Product;
use crate::recipe::{DEPTH, Recipe, keys};
use crate::stats::{Samples, paired_rounds};
use crate::table::Table;

const LOCKS: usize = 4_000;
/// Enough for the journal to be folded several times.
const BATCHES: usize = 30;

/// A process's luck in memory layout is as large as what is measured, so each round has new servers.
pub fn run(options: &Options, products: &[Product]) -> Result<Table> {
    let mut table = Table::new("With the history, over the same server without:");
    for product in products {
        let rounds = (0..options.rounds_or(21)).map(|_| Core::Measured.run(|| measure(product)));
        let rounds = rounds.collect::<Result<Vec<_>>>()?;
        let ratios = Samples::from_iter(rounds.iter().map(|[with, without]| with / without));
        table.set("CPU for a pipelined pair", &product.name, ratios.spread());
    }
    Ok(table)
}

/// All that each server's threads use, while the two take turns.
fn measure(product: &Product) -> Result<[f64; 2]> {
    let servers = ["", "lock.history-mb 0"].map(|it| product.builder().config(it).start());
    let mut connections = servers.each_ref().map(connect);
    let used = || {
        let cpu = servers.each_ref().map(|server| CpuMicros::of(server.pid()));
        cpu.map(|it| it.main_thread + it.other_threads)
    };
    let (keys, before) = (keys(0..LOCKS), used());
    paired_rounds(BATCHES, &mut connections, |c| {
        Recipe::HoldfastClient.cycle(c, &keys, DEPTH);
        Ok(())
    })?;
    sleep(JOURNAL_CATCHES_UP);
    let after = used();
    Ok([0, 1].map(|index| after[index] - before[index]))
}
