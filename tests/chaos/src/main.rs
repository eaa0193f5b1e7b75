//! Faults strike real deployments while locks are held. docs/dev/campaign.md describes the method.
//!
//! | Run | What happens | What is checked |
//! |---|---|---|
//! | `campaign` | Storms of overlapping faults, while the shipped clients contend | Their `history`, by `check` |
//! | `episode` | One event, again and again | That long leases are kept, and the pause in grants |
//! | `drill` | An upgrade and a rollback, by the manual, on the files in deploy/ | All of these |

mod campaign;
mod check;
mod client;
mod deployment;
mod drill;
mod episode;
mod fault;
mod history;
mod lanes;
mod probe;
mod programs;
mod run;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use holdfast_testkit::server_binary;

use programs::Programs;
use run::{Choice, records};

/// Injects faults into servers on loopback, and checks what their clients saw.
/// Histories and logs are saved in target/chaos.
#[derive(Parser)]
struct Options {
    /// A server's binary, once for each. By default, the one that HOLDFAST_SERVER names.
    #[arg(long, global = true, value_name = "PATH")]
    server: Vec<PathBuf>,
    /// Run only what has this in its title, such as "Sentinel pair".
    #[arg(long, global = true, value_name = "TEXT", default_value = "")]
    only: String,
    /// How many deployments run side by side. The default suits two cores.
    #[arg(long, global = true)]
    lanes: Option<usize>,
    /// The command of a client's driver, once for each. The first is started again and again.
    #[arg(long, required = true, value_name = "COMMAND")]
    driver: Vec<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Storms of overlapping faults.
    Campaign {
        /// For each scenario on each server.
        #[arg(long, default_value_t = 14)]
        storms: usize,
        /// Fail unless there are this many faults, and half of them overlap.
        #[arg(long, default_value_t = 0)]
        quota: usize,
    },
    /// Events that must lose no lock.
    Episodes {
        /// For each episode on each of its topologies and each server.
        #[arg(long, default_value_t = 20)]
        runs: usize,
        /// Do not fail for a long pause, as the machine may be busy.
        #[arg(long)]
        untimed: bool,
    },
    /// The steps of docs/upgrading.md.
    Upgrades {
        /// Do not fail for a long pause, as the machine may be busy.
        #[arg(long)]
        untimed: bool,
    },
}

fn main() -> ExitCode {
    let mut options = Options::parse();
    if options.server.is_empty() {
        options.server.push(server_binary());
    }
    let on = |server| Programs::new(server, &options.driver);
    let servers = &Vec::from_iter(options.server.into_iter().map(on));
    let choice = |lanes| Choice {
        only: options.only,
        lanes: options.lanes.unwrap_or(lanes),
    };
    println!("Recording histories and logs in {}", records().display());
    let passed = match options.command {
        Command::Campaign { storms, quota } => campaign::run(servers, &choice(6), storms, quota),
        Command::Episodes { runs, untimed } => episode::run(servers, &choice(10), runs, !untimed),
        Command::Upgrades { untimed } => drill::run(servers, &choice(2), !untimed),
    };
    match passed {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}
