//! The benchmarks. Each section starts its own servers and gives one report.

mod client;
mod contention;
mod growth;
mod hand_off;
mod majority;
mod memory;
pub mod recovery;
mod several_keys;
mod sharing;
pub mod stalls;
pub mod uncontended;
mod waits;

use std::thread;

use clap::ValueEnum;

use crate::Options;
use crate::product::Product;
use crate::report::{Report, Table};
use crate::stats::Samples;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Section {
    /// Server CPU for an acquire and release, and for a renewal
    Uncontended,
    /// The time that the Rust client adds to an acquire and release
    Client,
    /// Bytes a lock for each length of owner, and what is left after their release
    Memory,
    /// Bytes and CPU from one million to ten million locks
    Growth,
    /// Memory after a million waits
    Waits,
    /// Many clients on one lock
    Contention,
    /// The time from a holder's death or lapse to the next grant
    Recovery,
    /// Server CPU for a hand-off, with a long queue and a short one
    #[value(alias = "queue")]
    HandOff,
    /// Server CPU and replicated bytes with many shared holders and few
    Sharing,
    /// How long bulk work holds up other clients
    Stalls,
    /// Server CPU for LOCK.MACQUIRE, and for a request past a limit
    SeveralKeys,
    /// Confirmed grants on three nodes, and the time without one when the leader dies
    Majority,
}

impl Section {
    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("no section is hidden");
        value.get_name().to_owned()
    }

    pub fn run(self, options: &Options, products: &[Product]) -> anyhow::Result<Report> {
        Ok(match self {
            Self::Uncontended => uncontended::run(options, products),
            Self::Client => client::run(options, products)?,
            Self::Memory => memory::run(options, products),
            Self::Growth => growth::run(options, products),
            Self::Waits => waits::run(options, products),
            Self::Contention => contention::run(options, products)?,
            Self::Recovery => recovery::run(options, products)?,
            Self::HandOff => hand_off::run(options, products),
            Self::Sharing => sharing::run(options, products),
            Self::Stalls => stalls::run(options, products),
            Self::SeveralKeys => several_keys::run(options, products),
            Self::Majority => majority::run(options, products)?,
        })
    }
}

/// Works on all the items at once. Only for what is not timed.
fn side_by_side<I: Sync, O: Send>(items: &[I], work: impl Fn(&I) -> O + Sync) -> Vec<O> {
    thread::scope(|scope| {
        let threads: Vec<_> = items
            .iter()
            .map(|item| scope.spawn(|| work(item)))
            .collect();
        let outcomes = threads.into_iter().map(|thread| thread.join());
        outcomes
            .map(|outcome| outcome.expect("the work succeeds"))
            .collect()
    })
}

/// Enters the medians at a small size and a large one, and returns the median of their ratios.
fn compare(
    table: &mut Table,
    row: &str,
    product: &Product,
    small: &Samples,
    large: &Samples,
) -> f64 {
    let (before, after, ratios) = (small.median(), large.median(), large.over(small));
    let text = format!("{before:.2} → {after:.2}, × {}", ratios.spread());
    table.set(row, &product.name, text);
    ratios.median()
}
