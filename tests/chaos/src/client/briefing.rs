//! What the workers are told when they start.

use holdfast_testkit::Setup;

/// Hash tags, one on each of a new cluster's three primaries. Every key starts with one.
pub const TAGS: [&str; 3] = ["{b}", "{c}", "{a}"];

/// What follows the tag in the keys that are taken only to see whether locks are granted.
pub const PROBE: &str = "probe";

/// No workload has a longer one.
pub const LONGEST_LEASE_MS: i64 = 4000;

#[derive(Clone)]
pub struct Briefing {
    pub workload: Workload,
    /// The command of each driver. Newcomers use the first, which should start quickly.
    pub drivers: Vec<String>,
    /// Of the Sentinels if there are any, and otherwise of the nodes.
    pub urls: Vec<String>,
    pub setup: Setup,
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
    /// The same under every tag, with probes.
    Probed,
    /// Probes and little else, on one primary.
    Light,
}

impl Workload {
    pub fn tags(self) -> &'static [&'static str] {
        match self {
            Self::Busy | Self::Probed => &TAGS,
            Self::Paced | Self::Light => &TAGS[..1],
        }
    }

    /// The longest lease. It outlasts a failover, or there would be nothing to protect.
    pub fn lease_ms(self) -> i64 {
        match self {
            Self::Busy => 3000,
            Self::Paced | Self::Probed | Self::Light => LONGEST_LEASE_MS,
        }
    }
}
