//! How costs grow at ten times the usual number of held locks, of waiters, and of a member's lag.

mod held;
mod lag;
mod waiters;

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_testkit::{PATIENCE, Server};

use crate::Options;
use crate::product::Product;
use crate::stats::Samples;
use crate::table::Table;

/// The usual size, and ten times it.
const SCALES: [usize; 2] = [1, 10];

/// A cost's name, and its microseconds for each unit of work at both scales, round by round.
type Cost = (&'static str, [Samples; 2]);

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let caption =
        "The cost of each unit of work at ten times the size, over that at the usual size:";
    let mut ratios = Table::new("scaling", caption);
    let mut costs = Table::new("scaling-costs", "At the usual size, in µs:");
    let caption = "At ten times the held locks, in ms:";
    let mut pings = Table::new("scaling-stall", caption);
    for product in products {
        let rounds = options.rounds_or(3);
        let (held, ping_ms) = held::measure(product, options.locks.get(), rounds)?;
        let waiters = waiters::measure(product, options.rounds_or(15))?;
        let lag = lag::measure(product, rounds)?;
        for (row, [usual, tenfold]) in held.into_iter().chain([waiters]).chain(lag) {
            let ratio = tenfold.over(&usual).median();
            ratios.set(row, &product.name, format!("{ratio:.2}"));
            costs.set(row, &product.name, format!("{:.2}", usual.median()));
        }
        let row = "The longest `PING` during a promotion";
        pings.set(row, &product.name, format!("{ping_ms:.0}"));
    }
    Ok(vec![ratios, costs, pings])
}

/// Asks for a lock until the server grants it, and gives the microseconds since `began`.
fn micros_until_a_grant(server: &Server, began: Instant) -> f64 {
    let (mut c, acquire) = (server.connect(), "LOCK.ACQUIRE probe A 60000 HOLDS 1");
    while let Some(error) = c.call(acquire).error_code() {
        assert!(began.elapsed() < PATIENCE, "it still replies {error}");
        sleep(Duration::from_millis(1));
    }
    let micros = began.elapsed().as_secs_f64() * 1e6;
    assert_eq!(c.call("LOCK.RELEASE probe A"), 0);
    micros
}

/// Picks one figure from each round at both scales.
fn cost<T>(name: &'static str, rounds: &[Vec<T>], micros: impl Fn(&T) -> f64) -> Cost {
    let samples = |scale: usize| rounds[scale].iter().map(&micros).collect();
    (name, [samples(0), samples(1)])
}
