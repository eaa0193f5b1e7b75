//! Measures Holdfast beside other locks, on real servers, and prints Markdown.
//!
//! docs/performance.md has the method. A wrong reply panics; a missed target is only reported.

mod chart;
mod footprint;
mod load;
mod machine;
mod page;
mod product;
mod recipe;
mod report;
mod sections;
mod stats;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

use product::Product;
use sections::uncontended::Scenario;
use sections::{Section, stalls};

/// Measures Holdfast beside other locks. The module is HOLDFAST_MODULE, or the release build.
#[derive(Debug, Parser)]
struct Options {
    /// What to measure
    #[arg(default_values_t = Section::value_variants().to_vec(), value_enum, hide_default_value = true)]
    sections: Vec<Section>,
    /// A redis-server or valkey-server binary; repeat it for a column each
    #[arg(
        long,
        value_name = "PATH",
        env = "HOLDFAST_SERVER",
        default_value = "redis-server"
    )]
    server: Vec<PathBuf>,
    /// The scenarios of the uncontended section
    #[arg(long, value_delimiter = ',', value_enum, default_values_t = [Scenario::Pipelined, Scenario::Unpipelined])]
    scenario: Vec<Scenario>,
    /// The kinds of bulk work in the stalls section
    #[arg(long, value_delimiter = ',', value_parser = stalls::kind_names(), default_values = stalls::kind_names(), hide_default_value = true)]
    kind: Vec<String>,
    /// Trials of each kind of bulk work
    #[arg(long, default_value = "3")]
    trials: NonZeroUsize,
    /// Paired rounds for each comparison of CPU
    #[arg(long, default_value = "35")]
    rounds: NonZeroUsize,
    /// Another build of the module, for a row of its own in the uncontended and hand-off sections
    #[arg(long, value_name = "MODULE", value_parser = |path: &str| fs::canonicalize(path))]
    against: Option<PathBuf>,
    /// Also write the tables into this Markdown page, and the charts beside it
    #[arg(long, value_name = "PAGE")]
    update: Option<PathBuf>,
    /// Shrink every size and duration, to check that the benchmarks work; the figures mean little
    #[arg(long, conflicts_with = "update")]
    quick: bool,
    /// Be the holder that the recovery section kills
    #[arg(long, hide = true, requires = "port")]
    hold: Option<load::Protocol>,
    #[arg(long, hide = true, requires = "hold")]
    port: Option<u16>,
}

impl Options {
    fn rounds(&self) -> usize {
        self.size(self.rounds.get())
    }

    fn size(&self, full: usize) -> usize {
        full.div_ceil(if self.quick { 20 } else { 1 })
    }

    fn duration(&self, full_ms: usize) -> Duration {
        Duration::from_millis(self.size(full_ms) as u64)
    }

    fn publish(&self, name: &str, markdown: &str) -> anyhow::Result<()> {
        print!("## {name}\n\n{markdown}");
        let page = self.update.as_ref();
        page.map_or(Ok(()), |page| page::update(page, name, markdown))
    }
}

/// Runs the sections that the command line names.
pub fn run() -> anyhow::Result<()> {
    let options = Options::parse();
    if let (Some(protocol), Some(port)) = (options.hold, options.port) {
        return sections::recovery::hold(load::Endpoint { protocol, port });
    }
    machine::allow_many_sockets()?;
    let products = options.server.iter().cloned().map(Product::identify);
    let products = products.collect::<anyhow::Result<Vec<_>>>()?;
    options.publish("machine", &format!("{}.\n\n", machine::describe()?))?;
    let mut missed = Vec::new();
    for section in &options.sections {
        let (name, start) = (section.name(), Instant::now());
        eprintln!("Measuring {name}...");
        let report = section.run(&options, &products)?;
        options.publish(&name, &report.to_string())?;
        print!("{}", report.targets);
        if let (Some(page), Some((file, svg))) = (&options.update, &report.chart) {
            fs::write(page.with_file_name(file), svg)?;
        }
        eprintln!("Measured {name} in {:.0?}.", start.elapsed());
        missed.extend(report.missed);
    }
    println!("## Targets missed: {}\n", missed.len());
    missed.iter().for_each(|target| println!("- {target}"));
    Ok(())
}
