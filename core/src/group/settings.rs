//! What a node is told by its host.

use crate::journal::{Name, most_of};
use crate::rule::Rule;
use crate::units::{Millis, Token, limits};

/// Invariant: with two nodes or more, any grace period covers the longest lease and the timeout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    nodes: usize,
    timeout: Millis,
    grace: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSettings {
    #[error(
        "lock.quorum-nodes above 1 needs lock.grace-ms to be 0, or at least {}, which is \
         lock.max-lease-ms + lock.quorum-timeout-ms",
        .0.0
    )]
    ShortGrace(Millis),
    #[error(
        "lock.quorum-nodes above 1 needs lock.grace-ms to be 0, or else a short lock.max-lease-ms and a \
         lock.grace-ms of at least that + lock.quorum-timeout-ms: for example 15000 and {}",
        15_500 + .timeout.0
    )]
    UnboundedLease { timeout: Millis },
}

impl Settings {
    /// `nodes` is `lock.quorum-nodes`.
    pub fn new(
        nodes: usize,
        timeout: Millis,
        max_lease: Millis,
        grace: Millis,
    ) -> Result<Self, BadSettings> {
        let least_grace = Millis(max_lease.0 + timeout.0);
        let settings = Self {
            nodes,
            timeout,
            grace,
        };
        match settings.fixed_size() {
            Some(_) if least_grace.0 > limits::DURATION_MS => {
                Err(BadSettings::UnboundedLease { timeout })
            }
            Some(_) if grace < least_grace => Err(BadSettings::ShortGrace(least_grace)),
            _ => Ok(settings),
        }
    }

    /// Each primary is then a group of one.
    pub fn opts_out(&self) -> bool {
        self.nodes == 1
    }

    /// The number of nodes, if most of their disks may be lost. A new group then waits out the old one's leases.
    pub fn fixed_size(&self) -> Option<usize> {
        Some(self.nodes).filter(|&nodes| nodes > 1 && self.grace > Millis(0))
    }

    /// The fewest nodes that found a group. With more than one, a primary that lost its disk cannot.
    pub(super) fn founders(&self) -> usize {
        match Rule::FoundWithMostNodes.holds() {
            true => most_of(self.nodes),
            false => 1,
        }
    }

    /// The fewest members that make any majority.
    pub(super) fn least(&self) -> usize {
        let size = self.fixed_size();
        size.filter(|_| Rule::CountMostOfAllNodes.holds())
            .map_or(0, most_of)
    }

    pub(super) fn timeout(&self) -> Millis {
        self.timeout
    }

    pub(super) fn grace(&self) -> Millis {
        self.grace
    }
}

/// About the server. The host keeps them up to date.
#[derive(Clone, Debug)]
pub struct Facts {
    pub settings: Settings,
    pub name: Name,
    /// False for a replica of priority 0, which follows but is no member.
    pub may_join: bool,
    pub is_in_cluster: bool,
    /// The nodes of other shards that could be a witness, best first.
    pub witnesses: Vec<Name>,
    /// The engine's, which loaded data and a primary's stream have raised.
    pub keyspace_floor: Token,
    /// The keyspace was loaded from the AOF at this start.
    pub has_loaded_aof: bool,
    /// The AOF has every lock, and is synced before each reply.
    pub aof_has_all: bool,
    /// How much of a table, or of entries, goes into one message.
    pub piece_bytes: usize,
}

impl Facts {
    /// Those of an empty server outside a Cluster.
    pub fn new(settings: Settings, name: Name) -> Self {
        Self {
            settings,
            name,
            may_join: true,
            is_in_cluster: false,
            witnesses: Vec::new(),
            keyspace_floor: Token(0),
            has_loaded_aof: false,
            aof_has_all: false,
            // No server can be set to refuse an argument this long.
            piece_bytes: 256 << 10,
        }
    }
}
