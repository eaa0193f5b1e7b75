//! What confirming costs on three nodes, beside etcd and ZooKeeper.

use std::time::Duration;

use anyhow::Result;
use holdfast_testkit::{Connection, args};

use crate::Options;
use crate::load::trio::{LEASE, Trio};
use crate::load::{Endpoint, LONG_LEASE, Load, PEER_TRIOS, Protocol};
use crate::product::Product;
use crate::recipe::DEPTH;
use crate::stats::{Samples, paired_rounds};
use crate::table::{Table, thousands};

const CONNECTIONS: usize = 50;
const SHORT_ROUND: Duration = Duration::from_millis(400);
/// Long enough to include what the journal's thread does each second.
const LONG_ROUND: Duration = Duration::from_secs(1);

/// One column: how it is named, and how one round of it is measured.
struct Figure {
    name: &'static str,
    /// Whether it needs a lock that can be taken with no release.
    acquires_only: bool,
    measure: fn(Endpoint, Duration) -> Result<f64>,
}

const FIGURES: [Figure; 4] = [
    Figure {
        name: "Acquires a second, 50 connections",
        acquires_only: true,
        measure: rate,
    },
    Figure {
        name: "µs to acquire, 1 connection",
        acquires_only: true,
        measure: |endpoint, lease| {
            let alone = Load::apart(1, SHORT_ROUND, lease).run(endpoint)?;
            Ok(alone.acquires_ms.median() * 1e3)
        },
    },
    Figure {
        name: "Pairs a second, 50 connections",
        acquires_only: false,
        measure: rate,
    },
    Figure {
        name: "µs for a pair, 1 connection",
        acquires_only: false,
        measure: |endpoint, lease| {
            let alone = Load::apart(1, SHORT_ROUND, lease).run(endpoint)?;
            Ok(1e6 / alone.grants_a_second)
        },
    },
];

fn rate(endpoint: Endpoint, lease: Duration) -> Result<f64> {
    let outcome = Load::apart(CONNECTIONS, LONG_ROUND, lease).run(endpoint)?;
    Ok(outcome.grants_a_second)
}

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let rounds = options.rounds_or(5);
    let mut table = Table::new(format!("Three nodes, as the median of {rounds} rounds:"));
    let mut ratios = Table::new("Holdfast's figure, as a ratio to that of another row:");
    for product in products {
        let stock = Trio::holdfast(product.builder());
        let (label, other) = match &options.against {
            Some(module) => ("The other build", Trio::of_build(product, module)),
            None => ("Opted out", Trio::opted_out(product.builder())),
        };
        for figure in &FIGURES {
            let at = |trio: &Trio, protocol| Endpoint {
                protocol,
                ..trio.leader.endpoint
            };
            let protocol = match figure.acquires_only {
                true => Protocol::HoldfastNewKeys,
                false => Protocol::HoldfastBare,
            };
            let mut rows = vec![
                ("Holdfast", at(&stock, protocol)),
                (label, at(&other, protocol)),
            ];
            if !figure.acquires_only {
                let endpoint = at(&stock, Protocol::HoldfastReleaseInMulti);
                rows.push(("Release not confirmed", endpoint));
            }
            let results = paired_rounds(rounds, &mut rows, |&mut (_, endpoint)| {
                let value = (figure.measure)(endpoint, LEASE)?;
                clear(endpoint.port);
                Ok(value)
            })?;
            let results = Vec::from_iter(results.into_iter().map(Samples));
            for (index, ((label, _), samples)) in rows.iter().zip(&results).enumerate() {
                let row = format!("{label}, {}", product.name);
                table.set(&row, figure.name, thousands(samples.median()));
                if index > 0 {
                    ratios.set(&row, figure.name, results[0].over(samples).spread());
                }
            }
        }
    }
    for start in PEER_TRIOS {
        let trio = start()?;
        // ZooKeeper is slow until the JVM has compiled it.
        Load::apart(CONNECTIONS, Duration::from_secs(10), LONG_LEASE).run(trio.leader.endpoint)?;
        let row = format!("{}, syncing each write", trio.leader.label);
        for figure in FIGURES.iter().filter(|it| !it.acquires_only) {
            let round = |_| (figure.measure)(trio.leader.endpoint, LONG_LEASE);
            let samples: Samples = (0..rounds).map(round).collect::<Result<_>>()?;
            table.set(&row, figure.name, thousands(samples.median()));
        }
    }
    Ok(vec![table, ratios])
}

/// Removes a round's locks from every node, so that they do not lapse in another row's round.
fn clear(port: u16) {
    let mut c = Connection::open(port);
    for keys in c.call("KEYS *").texts().chunks(DEPTH) {
        c.call(args!["DEL", keys]).int();
    }
    assert_eq!(c.call("WAIT 2 0"), 2);
}
