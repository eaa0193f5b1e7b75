//! What ten times as many held locks do to the bytes and the CPU of each.

use super::side_by_side;
use crate::Options;
use crate::footprint::Stock;
use crate::machine::{Core, cpu_micros};
use crate::product::Product;
use crate::recipe::{DEPTH, Recipe, keys};
use crate::report::{Bound, Report, Table, count};
use crate::stats::{Samples, paired_rounds};

const PAIRS_A_SAMPLE: usize = 4000;

pub fn run(options: &Options, products: &[Product]) -> Report {
    let [few, many] = [1_000_000, 10_000_000].map(|locks| options.size(locks));
    let plan = [Recipe::SetDel, Recipe::Holdfast].map(|recipe| [(recipe, few), (recipe, many)]);
    let mut report = Report::new();
    let caption = format!("With {} → {} locks held:", count(few), count(many));
    let mut table = Table::new(caption, "");
    for product in products {
        let server = &product.name;
        let fill = |&(recipe, locks): &_| Stock::fill(product, recipe, locks);
        let stocks = side_by_side(plan.as_flattened(), fill);
        let cpu = Core::Measured.run(|| measure(&stocks, many, options.rounds()));
        for (stocks, cpu) in stocks.chunks(2).zip(cpu.chunks(2)) {
            let mut row = |what: &str, text| {
                table.set(
                    &format!("{}: {what}", stocks[0].recipe.label()),
                    server,
                    text,
                );
            };
            let [before, after] = [0, 1].map(|size| stocks[size].bytes_a_lock);
            row("bytes a lock", format!("{before:.1} → {after:.1}"));
            let [before, after] = [0, 1].map(|size| cpu[size].median());
            row("µs a pipelined pair", format!("{before:.2} → {after:.2}"));
            row("growth in CPU", cpu[1].over(&cpu[0]).spread());
        }
        let bytes = stocks[3].bytes_a_lock / stocks[2].bytes_a_lock;
        report.target(
            "Growth in Holdfast's bytes a lock",
            server,
            bytes,
            Bound::AtMost(1.1),
        );
        let cpu = cpu[3].over(&cpu[2]).over(&cpu[1].over(&cpu[0])).median();
        let claim = "Growth in Holdfast's CPU, over that of `SET` + `DEL`";
        report.target(claim, server, cpu, Bound::AtMost(1.0));
    }
    report.tables.push(table);
    report
}

/// Every sample has keys that were never used, so that no cache hides the size of the table.
fn measure(stocks: &[Stock], mut unused: usize, rounds: usize) -> Vec<Samples> {
    let ready = |Stock { server, recipe, .. }: &Stock| {
        Core::Measured.adopt(server.pid());
        let mut c = server.connect();
        c.ok("CONFIG SET latency-tracking yes hz 10");
        (server.pid(), *recipe, c)
    };
    let mut contenders: Vec<_> = stocks.iter().map(ready).collect();
    paired_rounds(rounds, &mut contenders, |(pid, recipe, c)| {
        let keys = keys(unused..unused + PAIRS_A_SAMPLE);
        unused += PAIRS_A_SAMPLE;
        cpu_micros(*pid, || recipe.cycle(c, &keys, DEPTH)) / PAIRS_A_SAMPLE as f64
    })
}
