//! Real clients contend for locks on real deployments while faults strike, and a checker judges
//! the recorded history. docs/guarantees.md describes the method.

mod check;
mod client;
mod deployment;
mod fault;
mod history;
mod plan;
mod report;
mod scenario;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use clap::Parser;
use holdfast_testkit::{project_root, server_binary};

use deployment::Topology;
use plan::Quota;
use report::Report;
use scenario::Scenario;

/// Injects faults into Sentinel groups and Clusters on loopback, and checks what their clients saw.
/// Histories are saved in target/chaos.
#[derive(Parser)]
enum Command {
    /// Each kind of fault once, on the server that HOLDFAST_SERVER names.
    Short,
    /// The full campaign, shared among the given server binaries.
    Long {
        #[arg(required = true)]
        servers: Vec<PathBuf>,
    },
    #[command(hide = true)]
    Client { briefing: String },
}

/// Scenarios that run one after another on a server binary. Lanes run side by side.
struct Lane {
    server: PathBuf,
    scenarios: Vec<Scenario>,
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Short => {
            let lane = |scenario| Lane {
                server: server_binary(),
                scenarios: vec![scenario],
            };
            campaign(plan::short().into_iter().map(lane), &plan::SHORT_QUOTA)
        }
        Command::Long { servers } => {
            let lanes = servers.iter().flat_map(|server| {
                [Topology::Sentinel, Topology::Cluster].map(|topology| Lane {
                    server: server.clone(),
                    scenarios: plan::long(topology, servers.len()),
                })
            });
            campaign(lanes, &plan::LONG_QUOTA)
        }
        Command::Client { briefing } => {
            client::run(&serde_json::from_str(&briefing).expect("a briefing in JSON"));
            ExitCode::SUCCESS
        }
    }
}

fn campaign(lanes: impl Iterator<Item = Lane>, quota: &Quota) -> ExitCode {
    let histories = project_root().join("target/chaos");
    fs::create_dir_all(&histories).expect("the target directory is writable");
    println!("Recording histories in {}", histories.display());
    let report = Mutex::new(Report::default());
    thread::scope(|scope| {
        for lane in lanes {
            let (histories, report) = (&histories, &report);
            scope.spawn(move || lane.run(histories, report));
        }
    });
    match report.into_inner().expect("no lane panicked").finish(quota) {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}

impl Lane {
    fn run(&self, histories: &Path, report: &Mutex<Report>) {
        let server = name_of(&self.server);
        for scenario in &self.scenarios {
            let start = Instant::now();
            let history = scenario.run(&self.server);
            let title = format!("{server}, {scenario}");
            let file = title.replace(',', "").replace(' ', "-").to_lowercase() + ".jsonl";
            history
                .save(&histories.join(file))
                .expect("the history is saved");
            let found = check::everything(&history);
            let title = format!("{title} ({} s)", start.elapsed().as_secs());
            let mut report = report.lock().expect("no lane panicked while printing");
            report.add(&title, scenario, &history, &found);
        }
    }
}

fn name_of(binary: &Path) -> String {
    let server = holdfast_testkit::Server::builder().binary(binary).start();
    let (major, minor) = server.version();
    format!("{:?} {major}.{minor}", server.flavour())
}
