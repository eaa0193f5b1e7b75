//! Whether waits leave anything in memory, however they end.

mod crowd;
mod endings;

use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::Server;

use super::side_by_side;
use crate::Options;
use crate::footprint::{self, settled_bytes};
use crate::product::Product;
use crate::report::{Bound, Report, Table, count, thousands};
use crowd::Crowd;
use endings::ENDINGS;

/// A little longer than the module keeps the place of a waiter that left.
const PLACES_ARE_GONE: Duration = Duration::from_millis(2200);

/// Bytes a wait. The server's caches vary by less, and 8 bytes lost in one ending would be more.
const NO_LEAK: f64 = 0.1;

struct Outcome {
    waits: usize,
    cold: f64,
    warm: f64,
    end: f64,
}

pub fn run(options: &Options, products: &[Product]) -> Report {
    let outcomes = side_by_side(products, |product| {
        measure(product, options.size(1_000_000))
    });
    let mut report = Report::new();
    let caption = format!(
        "`used_memory` around waits that end in {} ways:",
        ENDINGS.len()
    );
    let mut table = Table::new(caption, "");
    for (Product { name, .. }, outcome) in products.iter().zip(outcomes) {
        table.set("Bytes at the start", name, thousands(outcome.cold));
        table.set(
            "Bytes after one lap of each ending",
            name,
            thousands(outcome.warm),
        );
        table.set("Further waits", name, count(outcome.waits));
        table.set("Bytes after those", name, thousands(outcome.end));
        let left = (outcome.end - outcome.warm) / outcome.waits as f64;
        report.target(
            "Bytes left for each further wait",
            name,
            left,
            Bound::AtMost(NO_LEAK),
        );
    }
    report.tables.push(table);
    report
}

fn measure(product: &Product, at_least: usize) -> Outcome {
    let server = footprint::start(product.builder());
    let cold = settled_bytes(&server);
    // The first lap fills the server's own caches, such as its spare clients for modules.
    let (_, warm) = laps(&server, 1);
    let (waits, end) = laps(&server, at_least);
    Outcome {
        waits,
        cold,
        warm,
        end,
    }
}

/// Goes through all the endings until there were enough waits. Returns them and the bytes in use.
fn laps(server: &Server, at_least: usize) -> (usize, f64) {
    let mut crowd = Crowd::new(server);
    let mut waits = 0;
    while waits < at_least {
        for ending in ENDINGS {
            crowd.renumber();
            waits += ending(&mut crowd);
            assert_eq!(crowd.admin.call("DBSIZE"), 0);
        }
    }
    drop(crowd);
    sleep(PLACES_ARE_GONE);
    assert_eq!(server.connect().info_int("lock_tracked_keys"), 0);
    (waits, settled_bytes(server))
}
