//! The benchmarks. Each section starts its own servers and gives its tables.

mod contention;
pub mod dead_holder;
mod group;
mod history;
mod leaks;
mod memory;
mod outages;
mod round_trips;
mod scaling;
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
    /// Confirmed locks on three nodes: separate ones, and one that many clients want
    Group,
    /// The round trips to a replica that a hand-off takes
    RoundTrips,
    /// A lone server's CPU for an acquire and release
    Uncontended,
    /// What the history adds to that
    History,
    /// The time without a grant when the leader of three nodes dies
    Outages,
    /// Costs at ten times the held locks, the waiters and a member's lag
    Scaling,
    /// Many clients on one lock of a lone server
    Contention,
    /// The time from a holder's death to the next grant
    DeadHolder,
    /// Bytes for a held lock, and for a blocked waiter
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
            Self::Group => group::run(options, products),
            Self::RoundTrips => Ok(vec![round_trips::run(products)?]),
            Self::Uncontended => uncontended::run(options, products),
            Self::History => Ok(vec![history::run(options, products)?]),
            Self::Outages => outages::run(options, products),
            Self::Scaling => scaling::run(options, products),
            Self::Contention => Ok(vec![contention::run(options, products)?]),
            Self::DeadHolder => Ok(vec![dead_holder::run(options, products)?]),
            Self::Memory => Ok(vec![memory::run(products)]),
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
