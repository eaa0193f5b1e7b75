//! What a client is told when it starts.

use serde::{Deserialize, Serialize};

/// Hash tags, one on each of a new cluster's three primaries. Every key starts with one.
pub const TAGS: [&str; 3] = ["{b}", "{c}", "{a}"];

/// No workload has a longer one.
pub const LONGEST_LEASE_MS: i64 = 4000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Briefing {
    pub workload: Workload,
    /// The Sentinels' ports; none for a Cluster.
    pub sentinels: Vec<u16>,
    /// For each node, the port by which it is announced and the port by which clients reach it.
    pub doors: Vec<(u16, u16)>,
    /// How many replicas must answer WAIT after each grant, re-entry and renewal.
    pub confirmations: usize,
    /// The server holds replies back, so an error can follow a write.
    pub majority: bool,
    pub register: u16,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Workload {
    /// Short holds in quick succession, under every tag.
    Busy,
    /// Fewer calls, all on one primary, and some holders that last through a failover.
    Paced,
}

impl Workload {
    pub fn tags(self) -> &'static [&'static str] {
        match self {
            Self::Busy => &TAGS,
            Self::Paced => &TAGS[..1],
        }
    }

    /// The longest lease. It outlasts a failover, or there would be nothing to protect.
    pub fn lease_ms(self) -> i64 {
        match self {
            Self::Busy => 3000,
            Self::Paced => LONGEST_LEASE_MS,
        }
    }
}
