//! Measures Holdfast beside other locks, on real servers, and prints Markdown.
//!
//! docs/performance.md has the method. A wrong reply, a leak or a long stall fails the run.

mod crowd;
mod footprint;
mod load;
mod machine;
mod page;
mod pings;
mod product;
mod recipe;
mod sections;
mod stats;
mod table;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use product::Product;
use sections::Section;

/// Measures Holdfast beside other locks. The module is HOLDFAST_MODULE, or the release build.
#[derive(Debug, Parser)]
struct Options {
    /// What to measure; everything by default
    #[arg(default_values_t = Section::value_variants().to_vec(), value_enum, hide_default_value = true)]
    sections: Vec<Section>,
    /// A redis-server or valkey-server binary; repeat it to measure several
    #[arg(long, env = "HOLDFAST_SERVER", default_value = "redis-server")]
    server: Vec<PathBuf>,
    /// The number of rounds or trials, in place of each section's own
    #[arg(long)]
    rounds: Option<NonZeroUsize>,
    /// The number of locks in the recovery section
    #[arg(long, default_value = "1000000")]
    locks: NonZeroUsize,
    /// Another build of the module, to compare with in the group, uncontended and memory sections
    #[arg(long, value_name = "MODULE", value_parser = |path: &str| fs::canonicalize(path))]
    against: Option<PathBuf>,
    /// Also write the tables into this Markdown page
    #[arg(long, value_name = "PAGE", conflicts_with = "against")]
    update: Option<PathBuf>,
    /// Be the holder that the dead-holder section kills
    #[arg(long, hide = true, requires = "port")]
    hold: Option<load::Protocol>,
    #[arg(long, hide = true, requires = "hold")]
    port: Option<u16>,
}

impl Options {
    fn rounds_or(&self, usual: usize) -> usize {
        self.rounds.map_or(usual, NonZeroUsize::get)
    }

    fn publish(&self, name: &str, markdown: &str) -> Result<()> {
        print!("## {name}\n\n{markdown}");
        let page = self.update.as_ref();
        page.map_or(Ok(()), |page| page::update(page, name, markdown))
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let (Some(protocol), Some(port)) = (options.hold, options.port) {
        return sections::dead_holder::hold(load::Endpoint { protocol, port });
    }
    machine::allow_many_sockets()?;
    let products = options.server.iter().cloned().map(Product::identify);
    let products = products.collect::<Result<Vec<_>>>()?;
    options.publish("machine", &format!("{}.\n\n", machine::describe()?))?;
    for section in &options.sections {
        let (name, start) = (section.name(), Instant::now());
        eprintln!("Measuring {name}...");
        let tables = section.run(&options, &products)?;
        let markdown: String = tables.iter().map(ToString::to_string).collect();
        options.publish(&name, &markdown)?;
        eprintln!("Measured {name} in {:.0?}.", start.elapsed());
    }
    Ok(())
}
