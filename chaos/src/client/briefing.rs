//! What the workers are told when they start.

/// Hash tags, one on each of a new cluster's three primaries. Every key starts with one.
pub const TAGS: [&str; 3] = ["{b}", "{c}", "{a}"];

/// No workload has a longer one.
pub const LONGEST_LEASE_MS: i64 = 4000;

#[derive(Clone)]
pub struct Briefing {
    pub workload: Workload,
    /// The command of each driver. Newcomers use the first, which should start quickly.
    pub drivers: Vec<String>,
    /// Of a Cluster's nodes, or else of the Sentinels.
    pub urls: Vec<String>,
    pub is_cluster: bool,
    /// How many replicas must answer WAIT after each grant, re-entry and renewal.
    pub confirmations: usize,
    pub register: u16,
}

#[derive(Clone, Copy, PartialEq)]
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
