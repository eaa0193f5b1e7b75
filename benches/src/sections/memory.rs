//! Bytes a lock, and what is left after the release.

use super::side_by_side;
use crate::Options;
use crate::footprint::Stock;
use crate::product::Product;
use crate::recipe::Recipe;
use crate::report::{Bound, Report, Table, count, thousands};

const RECIPES: [Recipe; 3] = [Recipe::SetDel, Recipe::RedissonStyle, Recipe::Holdfast];

pub fn run(options: &Options, products: &[Product]) -> Report {
    let locks = options.size(1_000_000);
    let mut report = Report::new();
    let mut held = Table::new(format!("Bytes a lock, with {} held:", count(locks)), "");
    let mut left = Table::new("Bytes left in all, after their release:", "");
    for product in products {
        let outcomes = side_by_side(&RECIPES, |&recipe| {
            let stock = Stock::fill(product, recipe, locks);
            (stock.bytes_a_lock, stock.release())
        });
        for (recipe, &(each, remainder)) in RECIPES.iter().zip(&outcomes) {
            held.set(recipe.label(), &product.name, format!("{each:.1}"));
            left.set(recipe.label(), &product.name, thousands(remainder));
        }
        let ((string, _), (ours, remainder)) = (outcomes[0], outcomes[2]);
        let mut target =
            |claim, value, most| report.target(claim, &product.name, value, Bound::AtMost(most));
        target("Holdfast's bytes over a string lock's", ours / string, 1.4);
        target(
            "Bytes left for each released lock",
            remainder / locks as f64,
            0.0,
        );
    }
    report.tables = vec![held, left];
    report
}
