//! What the workers are told when they start.

use holdfast_testkit::Setup;

/// Hash tags, one on each of a new cluster's three primaries. Every key starts with one.
pub const TAGS: [&str; 3] = ["{b}", "{c}", "{a}"];

/// What follows the tag in the keys that are taken only to see whether locks are granted.
pub const PROBE: &str = "probe";

/// No workload has a longer one.
pub const LONGEST_LEASE_MS: i64 = 8000;

#[derive(Clone)]
pub struct Setting {
    pub workload: Workload,
    /// The command of each driver. Newcomers use the first, which should start quickly.
    pub drivers: Vec<String>,
    /// Of the Sentinels if there are any, and otherwise of the nodes.
    pub urls: Vec<String>,
    pub setup: Setup,
    pub register: u16,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    /// Every key has the first tag.
    OneGroup,
    /// Keys have any tag, and each client also probes each tag.
    Probed,
}

impl Workload {
    /// The longest lease. It outlasts a failover, or there would be nothing to protect. A drill's
    /// holders must also renew in time after one, with none of Sentinel's periods shortened.
    pub fn lease_ms(self) -> i64 {
        match self {
            Self::OneGroup => 4000,
            Self::Probed => LONGEST_LEASE_MS,
        }
    }

    pub fn tags(self) -> &'static [&'static str] {
        match self {
            Self::OneGroup => &TAGS[..1],
            Self::Probed => &TAGS,
        }
    }
}
