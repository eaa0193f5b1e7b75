//! The benchmarks. Each section starts its own servers and gives one report.

pub mod uncontended;

use clap::ValueEnum;

use crate::Options;
use crate::product::Product;
use crate::report::Report;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Section {
    /// Server CPU for an acquire and release, and for a renewal
    Uncontended,
}

impl Section {
    pub fn name(self) -> String {
        let value = self.to_possible_value().expect("no section is hidden");
        value.get_name().to_owned()
    }

    pub fn run(self, options: &Options, products: &[Product]) -> anyhow::Result<Report> {
        Ok(match self {
            Self::Uncontended => uncontended::run(options, products),
        })
    }
}
