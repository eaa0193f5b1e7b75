//! The four settings that majority mode rests on, checked against each other.

use crate::{Millis, limits};

/// Invariant: the mode is off, or there are at least two nodes and the grace period covers the
/// longest lease and the timeout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    nodes: usize,
    timeout: Millis,
    grace: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSettings {
    #[error(
        "lock.quorum-nodes cannot be 1: set it to the number of nodes, the primary included \
         (usually 3), or to 0 to turn majority mode off"
    )]
    OneNode,
    #[error(
        "majority mode needs lock.grace-ms to be at least {}, which is lock.max-lease-ms + \
         lock.quorum-timeout-ms",
        .0.0
    )]
    ShortGrace(Millis),
    #[error(
        "majority mode needs a short lock.max-lease-ms, and a lock.grace-ms of at least that + \
         lock.quorum-timeout-ms: for example 15000 and {}",
        15_500 + .timeout.0
    )]
    UnboundedLease { timeout: Millis },
}

impl Settings {
    /// `nodes` is 0 for off, and then any other values will do.
    pub fn new(
        nodes: usize,
        timeout: Millis,
        max_lease: Millis,
        grace: Millis,
    ) -> Result<Self, BadSettings> {
        let least_grace = Millis(max_lease.0 + timeout.0);
        match nodes {
            1 => Err(BadSettings::OneNode),
            2.. if least_grace.0 > limits::DURATION_MS => {
                Err(BadSettings::UnboundedLease { timeout })
            }
            2.. if grace < least_grace => Err(BadSettings::ShortGrace(least_grace)),
            _ => Ok(Self {
                nodes,
                timeout,
                grace,
            }),
        }
    }

    pub fn is_on(&self) -> bool {
        self.nodes > 0
    }

    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// How many links make a majority with the primary.
    pub fn links_needed(&self) -> usize {
        self.nodes / 2
    }

    pub fn timeout(&self) -> Millis {
        self.timeout
    }

    pub fn grace(&self) -> Millis {
        self.grace
    }
}
