//! A running deployment with its clients: everything that a fault can strike.

use std::fs;
use std::path::PathBuf;

use holdfast_testkit::{FakeClock, Server, Setup};

use crate::client::{Briefing, Fleet, Workload};
use crate::deployment::{Deployment, Topology};

const QUORUM_TIMEOUT_MS: u64 = 500;
/// What the grace period allows for the clocks.
const CLOCK_ERROR_MS: u64 = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    Nothing,
    Grace,
    GraceAndConfirmation,
    Majority,
}

/// What a scenario runs on.
pub struct Programs {
    pub server: PathBuf,
    pub server_name: String,
    /// The command of each client's driver.
    pub drivers: Vec<String>,
}

impl Programs {
    pub fn new(server: PathBuf, drivers: &[String]) -> Self {
        let sample = Server::builder().binary(&server).start();
        let (major, minor) = sample.version();
        Self {
            server,
            server_name: format!("{:?} {major}.{minor}", sample.flavour()),
            drivers: drivers.to_vec(),
        }
    }
}

pub struct Stage {
    pub clients: Fleet,
    pub deployment: Box<dyn Deployment>,
    /// One for each node.
    pub clocks: Vec<FakeClock>,
    pub grace_ms: u64,
    _register: Server,
}

impl Stage {
    pub fn set(
        programs: &Programs,
        topology: Topology,
        protection: Protection,
        workload: Workload,
    ) -> Self {
        let server = &programs.server;
        let lease_ms = workload.lease_ms().unsigned_abs();
        let majority = protection == Protection::Majority;
        let grace_ms = match protection {
            Protection::Nothing => 0,
            Protection::Grace | Protection::GraceAndConfirmation => lease_ms + CLOCK_ERROR_MS,
            Protection::Majority => lease_ms + QUORUM_TIMEOUT_MS + CLOCK_ERROR_MS,
        };
        let mut settings = format!("max-lease-ms {lease_ms} grace-ms {grace_ms}");
        if majority {
            settings += &format!(" quorum-timeout-ms {QUORUM_TIMEOUT_MS} quorum-nodes 3");
        }
        let node = Server::builder()
            .binary(server)
            .module_args(settings)
            .config("appendonly yes\nappendfsync no")
            // A node that hangs logs where.
            .config("watchdog-period 10000");
        let automatic_failover = workload == Workload::Paced;
        let replicas = match (topology, workload) {
            (Topology::Cluster, Workload::Busy) => 1,
            _ => 2,
        };
        let mut clocks = Vec::new();
        let deployment = topology.start(replicas, automatic_failover, || {
            clocks.push(FakeClock::new(0));
            clocks[clocks.len() - 1].drive(node.clone())
        });
        let register = Server::builder().binary(server).without_module().start();
        let confirmed = protection == Protection::GraceAndConfirmation;
        let sentinels = deployment.sentinels().iter().map(Server::url);
        let nodes = (0..clocks.len()).map(|node| deployment.link(node).url());
        let (setup, urls) = match topology {
            Topology::Sentinel => (Setup::Sentinel, sentinels.collect()),
            Topology::Cluster => (Setup::Cluster, nodes.collect()),
        };
        let briefing = Briefing {
            workload,
            drivers: programs.drivers.clone(),
            urls,
            setup,
            confirmations: if confirmed { replicas } else { 0 },
            register: register.port(),
        };
        Self {
            clients: Fleet::start(&briefing),
            deployment,
            clocks,
            grace_ms,
            _register: register,
        }
    }

    pub fn kill_and_wipe(&mut self, node: usize) {
        let server = self.deployment.node_mut(node);
        server.kill();
        fs::remove_dir_all(server.dir().join("appendonlydir")).expect("the server had an AOF");
    }

    /// Each server's and client's name and log. A node is named by the port that histories and other logs give.
    pub fn logs(&self) -> Vec<(String, String)> {
        let nodes = self.deployment.nodes().iter().enumerate();
        let nodes = nodes.map(|(n, it)| (format!("node-{}", self.deployment.link(n).port()), it));
        let sentinels = self.deployment.sentinels().iter();
        let sentinels = sentinels.map(|it| (format!("sentinel-{}", it.port()), it));
        let servers = nodes.chain(sentinels);
        let servers = servers.map(|(name, server)| (name, server.log()));
        servers.chain(self.clients.logs()).collect()
    }
}
