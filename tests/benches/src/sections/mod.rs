//! The benchmarks. Each section starts its own servers and gives its tables.

mod client;
mod contention;
pub mod dead_holder;
mod group;
mod history;
mod leaks;
mod memory;
mod outages;
mod recovery;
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
    DeadHolder,
    /// Confirmed acquires and releases on three nodes
    Group,
    /// The time without a grant when the leader of three nodes dies
    Outages,
    /// How long recovering many locks holds up other clients
    Recovery,
    /// Server CPU for an acquire and release
    Uncontended,
    /// What keeping the history adds to that
    History,
    /// What the Rust client adds to an acquire and release
    Client,
    /// Bytes for a held lock, in memory and on disk, and for a blocked waiter
    Memory,
    /// Whether waits leave memory behind
    Leaks,
    /// How long bulk work holds up other clients
    Stalls,
}

impl Section {
    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("no section is hidden");
        value.get_name().to_owned()
    }

    pub fn run(self, options: &Options, products: &[Product]) -> Result<Vec<Table>> {
        match self {
            Self::Contention => contention::run(options, products),
            Self::DeadHolder => dead_holder::run(options, products),
            Self::Group => group::run(options, products),
            Self::Outages => Ok(vec![outages::run(options, products)?]),
            Self::Recovery => Ok(recovery::run(options, products)),
            Self::Uncontended => uncontended::run(options, products),
            Self::History => Ok(vec![history::run(options, products)?]),
            Self::Client => Ok(vec![client::run(options, products)?]),
            Self::Memory => Ok(vec![memory::run(options, products)]),
            Self::Leaks => Ok(vec![leaks::run(products)?]),
            Self::Stalls => Ok(vec![stalls::run(options, products)?]),
        }
    }
}

/// Measures all the products at once. Only for what is not timed.
fn side_by_side<T: Send>(products: &[Product], measure: impl Fn(&Product) -> T + Sync) -> Vec<T> {
    let measure = &measure;
    thread::scope(|scope| {
        let threads = Vec::from_iter(products.iter().map(|it| scope.spawn(move || measure(it))));
        let results = threads.into_iter().map(|thread| thread.join());
        results.map(|it| it.expect("no check fails")).collect()
    })
}
