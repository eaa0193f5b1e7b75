//! Bytes a lock beside a string with the same owner, and what is left after the release.

use std::ops::RangeInclusive;

use super::side_by_side;
use crate::Options;
use crate::footprint::Stock;
use crate::product::Product;
use crate::recipe::Recipe;
use crate::report::{Bound, Report, Table, count};
use crate::stats::Samples;

const OWNER_LENGTHS: RangeInclusive<usize> = 16..=100;

pub fn run(options: &Options, products: &[Product]) -> Report {
    let locks = options.size(10_000);
    let mut report = Report::new();
    let mut table = Table::new(format!("Bytes a lock, with {} held:", count(locks)), "");
    for product in products {
        let outcomes = side_by_side(&[Recipe::SetDel, Recipe::Holdfast], |&recipe| {
            let mut stock = Stock::fill(product, recipe, locks);
            let usual = stock.bytes_a_lock;
            let by_length = Vec::from_iter(OWNER_LENGTHS.map(|it| stock.change_owner(it)));
            (usual, by_length, stock.release())
        });
        let [(string, strings, _), (lock, locks_by_length, left)] = &outcomes[..] else {
            unreachable!("there are two recipes");
        };
        let excess = Samples::from_iter(locks_by_length.iter().zip(strings).map(|(a, b)| a - b));
        let mut row = |name: &str, text| table.set(name, &product.name, text);
        row("A string with a TTL", format!("{string:.0}"));
        row("Holdfast", format!("{lock:.0}"));
        row(
            "Holdfast's excess, over every owner of 16 to 100 bytes",
            format!("{:.0} to {:.0}", excess.quantile(0.0), excess.max()),
        );
        let left = left / locks as f64;
        row("Left after its release", format!("{left:.0}"));
        let mut target =
            |claim, value, most| report.target(claim, &product.name, value, Bound::AtMost(most));
        target("The greatest excess over a string", excess.max(), 64.0);
        target("Bytes left for each released lock", left, 0.0);
    }
    report.tables.push(table);
    report
}
