//! Real clients contend for locks on real deployments while faults strike, and a checker judges
//! the recorded history. docs/campaign.md describes the method.
//!
//! There are three kinds of run. Each leaves a `history`, which `check` judges.
//!
//! | Run | What happens | On | Code |
//! |---|---|---|---|
//! | A scenario of `Fault`s | One fault at a time, each undone before the next | a `Stage` | `inject` |
//! | A scenario of `Episode`s | Overlapping faults, called `Strike`s, in majority mode | a `Stage` | `episode` |
//! | A drill | An upgrade or an outage, on the files in deploy/ | a `Rig` | `drill` |
//!
//! A control is a scenario with one protection missing, in which the checker must find a violation.

mod check;
mod client;
mod deployment;
mod drill;
mod episode;
mod fault;
mod history;
mod inject;
mod plan;
mod report;
mod run;
mod scenario;
mod stage;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use clap::{Parser, Subcommand};
use holdfast_testkit::server_binary;

use deployment::Topology;
use drill::Drills;
use plan::Quota;
use report::Report;
use run::records;
use scenario::Scenario;
use stage::Programs;

/// Injects faults into Sentinel groups and Clusters on loopback, and checks what their clients saw.
/// Each scenario's history and its servers' logs are saved in target/chaos.
#[derive(Parser)]
struct Options {
    /// Run only the scenarios whose names contain this. The quotas then do not apply.
    #[arg(long, global = true, value_name = "TEXT")]
    only: Option<String>,
    /// The command of a client's driver, once for each. The first is started again and again.
    #[arg(long, required = true, value_name = "COMMAND")]
    driver: Vec<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Each kind of fault once, on the server that HOLDFAST_SERVER names.
    Short,
    /// The same for majority mode.
    ShortMajority,
    /// The campaign for grace and confirmation, shared among the given server binaries.
    Long {
        #[arg(required = true)]
        servers: Vec<PathBuf>,
    },
    /// The campaign for majority mode, on each of the given server binaries.
    Majority {
        #[arg(required = true)]
        servers: Vec<PathBuf>,
        /// Of 18 episodes each, for each server and topology.
        #[arg(long, default_value_t = 5)]
        rounds: usize,
    },
    /// The steps of docs/upgrading.md, on each of the given server binaries.
    Upgrades {
        #[arg(required = true)]
        servers: Vec<PathBuf>,
    },
    /// Forward and back again on the server that HOLDFAST_SERVER names. Pauses are not judged.
    ShortUpgrades,
    /// Times the faults of docs/setups.md, on each of the given server binaries.
    Outages {
        #[arg(required = true)]
        servers: Vec<PathBuf>,
    },
}

/// Scenarios that run one after another on a server binary. Lanes run side by side.
struct Lane {
    server: PathBuf,
    scenarios: Vec<Scenario>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let (drivers, only) = (&options.driver, options.only.as_deref());
    println!("Recording histories and logs in {}", records().display());
    let judge = |lanes, quota| {
        let report = campaign(lanes, drivers, only.unwrap_or_default());
        report.finish(&only.map_or(quota, |_| Quota::default()))
    };
    let rehearse = |drills, servers: Vec<PathBuf>| {
        let on = |server| Programs::new(server, drivers);
        let programs = Vec::from_iter(servers.into_iter().map(on));
        drill::run_all(drills, &programs, only.unwrap_or_default())
    };
    let passed = match options.command {
        Command::Short => judge(side_by_side(plan::short()), plan::SHORT_QUOTA),
        Command::ShortMajority => judge(
            side_by_side(plan::short_majority()),
            plan::SHORT_MAJORITY_QUOTA,
        ),
        Command::Long { servers } => {
            let lanes = lanes(&servers, |topology| plan::long(topology, servers.len()));
            judge(lanes, plan::LONG_QUOTA)
        }
        Command::Majority { servers, rounds } => {
            let lanes = lanes(&servers, |topology| plan::majority(topology, rounds));
            judge(lanes, plan::MAJORITY_QUOTA)
        }
        Command::Upgrades { servers } => rehearse(Drills::Upgrades, servers),
        Command::ShortUpgrades => rehearse(Drills::ShortUpgrades, vec![server_binary()]),
        Command::Outages { servers } => rehearse(Drills::Outages, servers),
    };
    match passed {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}

/// A lane for each topology on each server.
fn lanes(servers: &[PathBuf], plan: impl Fn(Topology) -> Vec<Scenario>) -> Vec<Lane> {
    let on = |server: &PathBuf| {
        [Topology::Sentinel, Topology::Cluster].map(|topology| Lane {
            server: server.clone(),
            scenarios: plan(topology),
        })
    };
    servers.iter().flat_map(on).collect()
}

/// Deals the scenarios out among as many lanes as two cores can carry.
fn side_by_side(scenarios: Vec<Scenario>) -> Vec<Lane> {
    let mut lanes = [(); 4].map(|()| Lane {
        server: server_binary(),
        scenarios: Vec::new(),
    });
    for (scenario, lane) in scenarios.into_iter().zip((0..lanes.len()).cycle()) {
        lanes[lane].scenarios.push(scenario);
    }
    lanes.into()
}

fn campaign(lanes: Vec<Lane>, drivers: &[String], only: &str) -> Report {
    let report = Mutex::new(Report::default());
    thread::scope(|scope| {
        for mut lane in lanes {
            lane.scenarios.retain(|it| it.to_string().contains(only));
            let report = &report;
            scope.spawn(move || lane.run(drivers, report));
        }
    });
    report.into_inner().expect("no lane panicked")
}

impl Lane {
    fn run(&self, drivers: &[String], report: &Mutex<Report>) {
        let programs = Programs::new(self.server.clone(), drivers);
        for scenario in &self.scenarios {
            let start = Instant::now();
            let run = scenario.run(&programs);
            let title = format!("{}, {scenario}", programs.server_name);
            run.save(&title).expect("the target directory is writable");
            let found = check::everything(&run.history);
            let title = format!("{title} ({} s)", start.elapsed().as_secs());
            let mut report = report.lock().expect("no lane panicked while printing");
            report.add(&title, scenario, &run, &found);
        }
    }
}
