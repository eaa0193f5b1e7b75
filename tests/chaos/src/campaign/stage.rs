//! A running deployment with its clients: everything that a fault can strike.

use holdfast_testkit::{FakeClock, Server, Setup};

use crate::client::{Fleet, Setting, Workload};
use crate::deployment::{Deployment, Topology};
use crate::history::Micros;
use crate::programs::Programs;

/// The module's settings.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// None at all.
    Stock,
    /// `lock.quorum-nodes 3`, as in the Sentinel set-up.
    ThreeNodes,
    /// That and `lock.grace-ms`, for disks that do not outlive their nodes.
    Refounding,
    /// `lock.quorum-nodes 1`, for controls.
    OptedOut,
}

pub struct Stage {
    pub clients: Fleet,
    pub deployment: Deployment,
    pub topology: Topology,
    pub mode: Mode,
    /// One for each node.
    pub clocks: Vec<FakeClock>,
    /// Until then, a planned failover that was asked for may still happen.
    pub failover_due_until: Micros,
    _register: Server,
}

impl Stage {
    pub fn set(programs: &Programs, topology: Topology, mode: Mode) -> Self {
        let lease_ms = Workload::OneGroup.lease_ms();
        let node = programs.server().module_args(match mode {
            Mode::Stock => String::new(),
            Mode::ThreeNodes => "quorum-nodes 3".to_owned(),
            // The least that it accepts, with 50 ms for the clocks.
            Mode::Refounding => {
                format!(
                    "max-lease-ms {lease_ms} grace-ms {} quorum-nodes 3",
                    lease_ms + 550
                )
            }
            Mode::OptedOut => "quorum-nodes 1".to_owned(),
        });
        let mut clocks = Vec::new();
        let deployment = topology.start(|| {
            clocks.push(FakeClock::new(0));
            clocks[clocks.len() - 1].drive(node.clone())
        });
        let register = programs.server().without_module().start();
        let (setup, urls) = match &deployment {
            Deployment::Lone(link, _) => (Setup::Single, vec![link.url()]),
            Deployment::Sentinel(group) => (Setup::Sentinel, group.sentinel_urls()),
            Deployment::Cluster(cluster) => (Setup::Cluster, cluster.urls()),
        };
        let clients = Fleet::start(&Setting {
            workload: Workload::OneGroup,
            drivers: programs.drivers.clone(),
            urls,
            setup,
            register: register.port(),
        });
        Self {
            clients,
            deployment,
            topology,
            mode,
            clocks,
            failover_due_until: 0,
            _register: register,
        }
    }

    /// Whether a node that loses its disk must stay away until the others have a primary that grants.
    pub fn keeps_empty_nodes_out(&self) -> bool {
        self.mode == Mode::Stock && self.topology.replicas() > 0
    }
}
