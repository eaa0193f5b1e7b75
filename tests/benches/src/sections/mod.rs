//! The benchmarks. Each section starts its own servers and gives its tables.

mod contention;
mod leaks;
mod majority;
mod memory;
pub mod recovery;
mod stalls;
mod uncontended;

use std::thread;

use anyhow::Result;
use clap::ValueEnum;

use crate::Options;
use crate::product::Product;
use crate::table::Table;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Section {
    /// Many clients on one lock
    Contention,
    /// The time from a holder's death or lapse to the next grant
    Recovery,
    /// Grants on three nodes, and the time without one when the leader dies
    Majority,
    /// Server CPU for an acquire and release
    Uncontended,
    /// Bytes for a held lock, and for a blocked waiter
    Memory,
    /// Whether waits leave memory behind
    Leaks,
    /// How long bulk work holds up other clients
    Stalls,
}

impl Section {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn run(self, options: &Options, products: &[Product]) -> Result<Vec<Table>> {
        match self {
            Self::Contention => contention::run(options, products),
            Self::Recovery => recovery::run(options, products),
            Self::Majority => majority::run(options, products),
            Self::Uncontended => uncontended::run(options, products),
            Self::Memory => Ok(vec![memory::run(products)]),
            Self::Leaks => Ok(vec![leaks::run(products)?]),
            Self::Stalls => Ok(vec![stalls::run(options, products)?]),
        }
    }
}

/// Measures all the products at once. Only for what is not timed.
fn side_by_side<T: Send>(products: &[Product], measure: fn(&Product) -> T) -> Vec<T> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(products.iter().map(|it| scope.spawn(move || measure(it))));
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|it| it.expect("no check fails")).collect()
    })
}
