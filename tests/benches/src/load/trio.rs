//! Three nodes of one system, of which one leads.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use holdfast_testkit::{Builder, Server, start_group};

use super::{Deployment, Load, Protocol};
use crate::machine::{CpuMicros, compiler_micros};

/// How long a leader may be silent, in every system.
pub const DETECTION: Duration = Duration::from_secs(1);
/// A JVM is warm when its compiler takes less than this share of its CPU.
const WARM_BELOW: f64 = 0.03;

/// Where a peer keeps its data. On tmpfs, a sync costs nothing.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Disk,
    Tmpfs,
}

impl Storage {
    pub const ALL: [Self; 2] = [Self::Disk, Self::Tmpfs];
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Disk => "disk",
            Self::Tmpfs => "tmpfs",
        })
    }
}

pub struct Trio {
    pub leader: Deployment,
    pub followers: Vec<Deployment>,
}

impl Trio {
    /// A primary and two replicas.
    pub fn holdfast(label: &str, protocol: Protocol, node: Builder) -> Self {
        Self::of(label, protocol, start_group(&node, 3))
    }

    /// The first server is the primary.
    pub fn of(label: &str, protocol: Protocol, servers: Vec<Server>) -> Self {
        let deploy = |server| Deployment::of(label.to_owned(), protocol, server);
        let mut followers = Vec::from_iter(servers.into_iter().map(deploy));
        let leader = followers.remove(0);
        Self { leader, followers }
    }

    /// Runs the loads in turn, until any JVM has compiled the code that they need.
    pub fn warm_up(&self, loads: &[Load]) -> Result<()> {
        let total = |micros: fn(u32) -> f64| -> f64 {
            let nodes = self.followers.iter().chain([&self.leader]);
            nodes.map(|node| micros(node.pid)).sum()
        };
        let used = || (total(compiler_micros), total(|it| CpuMicros::of(it).all));
        eprintln!("Warming up {}...", self.leader.label);
        loop {
            let (compiler_before, all_before) = used();
            for load in loads {
                load.run(self.leader.endpoint)?;
            }
            let (compiler, all) = used();
            if compiler - compiler_before < WARM_BELOW * (all - all_before) {
                return Ok(());
            }
        }
    }
}
