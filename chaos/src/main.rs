//! Real clients contend for locks on real deployments while faults strike, and a checker judges
//! the recorded history. docs/campaign.md describes the method.

mod check;
mod client;
mod deployment;
mod episode;
mod fault;
mod history;
mod inject;
mod plan;
mod report;
mod scenario;
mod stage;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;
use std::{fs, io};

use clap::{Parser, Subcommand};
use holdfast_testkit::{project_root, server_binary};

use deployment::Topology;
use plan::Quota;
use report::Report;
use scenario::{Run, Scenario};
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
}

/// Scenarios that run one after another on a server binary. Lanes run side by side.
struct Lane {
    server: PathBuf,
    scenarios: Vec<Scenario>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let (lanes, quota) = match options.command {
        Command::Short => (side_by_side(plan::short()), plan::SHORT_QUOTA),
        Command::ShortMajority => (
            side_by_side(plan::short_majority()),
            plan::SHORT_MAJORITY_QUOTA,
        ),
        Command::Long { servers } => {
            let lanes = lanes(&servers, |topology| plan::long(topology, servers.len()));
            (lanes, plan::LONG_QUOTA)
        }
        Command::Majority { servers, rounds } => {
            let lanes = lanes(&servers, |topology| plan::majority(topology, rounds));
            (lanes, plan::MAJORITY_QUOTA)
        }
    };
    let report = campaign(
        lanes,
        &options.driver,
        options.only.as_deref().unwrap_or_default(),
    );
    match report.finish(&options.only.map_or(quota, |_| Quota::default())) {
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
    let records = project_root().join("target/chaos");
    println!("Recording histories and logs in {}", records.display());
    let report = Mutex::new(Report::default());
    thread::scope(|scope| {
        for mut lane in lanes {
            lane.scenarios.retain(|it| it.to_string().contains(only));
            let (records, report) = (&records, &report);
            scope.spawn(move || lane.run(drivers, records, report));
        }
    });
    report.into_inner().expect("no lane panicked")
}

impl Lane {
    fn run(&self, drivers: &[String], records: &Path, report: &Mutex<Report>) {
        let server = name_of(&self.server);
        let programs = Programs {
            server: self.server.clone(),
            drivers: drivers.to_vec(),
        };
        for scenario in &self.scenarios {
            let start = Instant::now();
            let run = scenario.run(&programs);
            let title = format!("{server}, {scenario}");
            let folder = title.replace(',', "").replace(' ', "-").to_lowercase();
            save(&run, &records.join(folder)).expect("the target directory is writable");
            let found = check::everything(&run.history);
            let title = format!("{title} ({} s)", start.elapsed().as_secs());
            let mut report = report.lock().expect("no lane panicked while printing");
            report.add(&title, scenario, &run, &found);
        }
    }
}

/// Replaces what an earlier run of the scenario left.
fn save(run: &Run, folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    for (server, log) in &run.logs {
        fs::write(folder.join(format!("{server}.log")), log)?;
    }
    run.history.save(&folder.join("history.jsonl"))
}

fn name_of(binary: &Path) -> String {
    let server = holdfast_testkit::Server::builder().binary(binary).start();
    let (major, minor) = server.version();
    format!("{:?} {major}.{minor}", server.flavour())
}
