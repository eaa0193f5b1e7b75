//! Measures Holdfast beside other locks, on real servers, and prints Markdown.
//!
//! docs/dev/benchmarks.md has the method. A wrong reply, a leak or a long stall fails the run.

mod chart;
mod crowd;
mod footprint;
mod load;
mod machine;
mod page;
mod pair_cost;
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
    /// The usual number of held locks. The scaling section also measures ten times as many
    #[arg(long, default_value = "50000")]
    locks: NonZeroUsize,
    /// Another build of the module, to compare with in the group and uncontended sections
    #[arg(long, value_name = "MODULE", value_parser = |path: &str| fs::canonicalize(path))]
    against: Option<PathBuf>,
    /// Leave out PostgreSQL, etcd and ZooKeeper
    #[arg(long)]
    no_peers: bool,
    /// Also write the tables and the chart into docs/
    #[arg(long, conflicts_with_all = ["against", "no_peers"])]
    update: bool,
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

    fn wanted<'a, T>(&self, peers: &'a [T]) -> &'a [T] {
        if self.no_peers { &[] } else { peers }
    }

    fn publish(&self, block: &str, markdown: &str) -> Result<()> {
        print!("{markdown}");
        match self.update {
            true => page::update(block, markdown),
            false => Ok(()),
        }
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
        println!("## {name}\n");
        for table in section.run(&options, &products)? {
            options.publish(table.block, &table.to_string())?;
        }
        eprintln!("Measured {name} in {:.0?}.", start.elapsed());
    }
    Ok(())
}
