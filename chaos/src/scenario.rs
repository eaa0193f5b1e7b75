//! One deployment, its clients and a series of faults, run from start to end.

use std::fmt;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::{FakeClock, PATIENCE, Proxy, Server};

use crate::check::{self, Findings};
use crate::client::{Briefing, Fleet, LEASE_MS};
use crate::deployment::Topology;
use crate::fault::{Fault, GRACE_MS, Stage};
use crate::history::{History, now};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    Nothing,
    Grace,
    GraceAndConfirmation,
}

/// What the checker should find. Anything but `NoViolation` makes the scenario a control.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expectation {
    NoViolation,
    TwoHoldersButRisingTokens,
    FallingToken,
}

impl Expectation {
    pub fn is_met_by(self, found: &Findings) -> bool {
        match self {
            Self::NoViolation => found.violations().next().is_none(),
            Self::TwoHoldersButRisingTokens => {
                !found.overlaps.is_empty()
                    && found.falling_tokens.is_empty()
                    && found.stale_writes.is_empty()
            }
            Self::FallingToken => !found.falling_tokens.is_empty(),
        }
    }
}

pub struct Scenario {
    pub name: &'static str,
    pub topology: Topology,
    pub protection: Protection,
    /// A control stops at the first fault that shows what it expects.
    pub faults: Vec<Fault>,
    /// The clients work on after the last fault until they have had this many.
    pub min_grants: usize,
    pub expectation: Expectation,
}

impl Scenario {
    pub fn run(&self, server: &Path) -> History {
        let register = Server::builder().binary(server).without_module().start();
        let mut stage = self.set_stage(server, register.port());
        let mut history = History::default();
        let mut whole_since = now();
        for &fault in &self.faults {
            work_until(&stage, &mut history, |history| {
                check::progressed(&history.turns, whole_since..now())
            });
            if self.expectation != Expectation::NoViolation
                && self.expectation.is_met_by(&check::safety(&history))
            {
                break;
            }
            let injection = stage.inject(supported(fault, &stage));
            whole_since = injection.span.end;
            history.injections.push(injection);
        }
        work_until(&stage, &mut history, |history| {
            check::progressed(&history.turns, whole_since..now())
        });
        let mut grants = history.believed_grants();
        while grants < self.min_grants
            && work_until(&stage, &mut history, |h| h.believed_grants() > grants)
        {
            grants = history.believed_grants();
        }
        history.turns.extend(stage.clients.finish());
        history
    }

    fn set_stage(&self, server: &Path, register: u16) -> Stage {
        let grace_ms = match self.protection {
            Protection::Nothing => 0,
            Protection::Grace | Protection::GraceAndConfirmation => GRACE_MS,
        };
        let node = Server::builder()
            .binary(server)
            .module_args(format!("max-lease-ms {LEASE_MS} grace-ms {grace_ms}"))
            .config("appendonly yes\nappendfsync no");
        let confirmed = self.protection == Protection::GraceAndConfirmation;
        let deployment = self.topology.start(node, confirmed);
        let replicas = deployment.replicas_of(0);
        deployment.allow_failover(false, &replicas);
        let open_door = |node: &Server| Proxy::start(node.port());
        let doors: Vec<_> = deployment.nodes().iter().map(open_door).collect();
        let briefing = Briefing {
            sentinels: deployment.sentinel_ports(),
            doors: (0..doors.len())
                .map(|node| (deployment.link(node).port(), doors[node].port()))
                .collect(),
            confirmations: if confirmed { replicas.len() } else { 0 },
            register,
        };
        let stage = Stage {
            clients: Fleet::start(&briefing),
            doors,
            deployment,
            slow_clock: FakeClock::new(-3600),
        };
        stage.wait_until_whole();
        stage
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {}", self.topology, self.name)
    }
}

/// A server that has no atomic migration gets a classic one, and the history says so.
fn supported(fault: Fault, stage: &Stage) -> Fault {
    match (fault, stage.deployment.as_cluster()) {
        (Fault::MoveSlotAtomically, Some(cluster)) if !cluster.has_atomic_moves() => {
            Fault::MoveSlot
        }
        _ => fault,
    }
}

/// Lets the clients work undisturbed. Giving up is no panic, because the checker reports a stall.
fn work_until(stage: &Stage, history: &mut History, done: impl Fn(&History) -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        sleep(Duration::from_millis(400));
        history.turns.extend(stage.clients.new_turns());
        if done(history) {
            return true;
        }
    }
    false
}
