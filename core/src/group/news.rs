//! What a node tells its engine.

use std::sync::Arc;

use crate::journal::Table;
use crate::units::{ClockLead, Millis, Token};

/// Why the server may write no grant, re-entry or renewal. The text follows `NOQUORUM` in a reply, and
/// gives the cure after its last semicolon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shut {
    #[error("the primary is recovering its locks, which takes a moment; try again")]
    Recovering,
    #[error(
        "too few of the group's nodes answer, and these are missing: {0}; bring one back as a \
         replica of this node or, if they are gone for good, send LOCK.RECOVER FORCE"
    )]
    TooFew(Arc<str>),
    #[error(
        "this node was promoted before it had joined its primary's group, so it may lack locks; \
         attach a member of that group as a replica or, if all are gone for good, send \
         LOCK.RECOVER FORCE"
    )]
    UnknownGroup,
    #[error("the server is new, and listens for half a second for a group that it belonged to")]
    Young(Millis),
    #[error(
        "a new group needs {needed} nodes (lock.quorum-nodes), and has {present}; attach more \
         replicas"
    )]
    TooFewToFound { present: usize, needed: usize },
    #[error(
        "leases of an earlier group may still be running, for at most {0} more (lock.grace-ms); if \
         there are none, send LOCK.RECOVER FORCE"
    )]
    Founding(Millis),
    /// With its cure.
    #[error("{0}")]
    Journal(Arc<str>),
    #[error(
        "most members have not confirmed a write within lock.quorum-timeout-ms; check the replicas, \
         and their disks"
    )]
    Unconfirmed,
}

impl Shut {
    /// The reason in one word, for INFO.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Recovering => "recovering",
            Self::TooFew(_) | Self::TooFewToFound { .. } => "too-few-replicas",
            Self::UnknownGroup => "unknown-group",
            Self::Young(_) | Self::Founding(_) => "founding",
            Self::Journal(_) => "journal",
            Self::Unconfirmed => "unconfirmed-write",
        }
    }

    /// When time alone will remove this reason.
    pub fn opens_in(&self) -> Option<Millis> {
        match *self {
            Self::Young(left) | Self::Founding(left) => Some(left),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The keyspace's locks cannot be trusted, and nothing can be journalled.
    Lost(Shut),
    Leading {
        /// No other node has to confirm.
        is_alone: bool,
        gate: Result<(), Shut>,
        /// The entries up to this one are confirmed.
        confirmed: u64,
    },
}

/// What has become of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    Confirmed,
    /// The node is alone, so the entry is confirmed once the journal has been synced.
    NeedsSync(u64),
    Pending(u64),
    /// The node no longer leads.
    Refused,
}

#[derive(Debug)]
pub struct News {
    pub standing: Standing,
    /// A new epoch has begun with this table, whose deadlines are on this clock.
    pub adopted: Option<(Arc<Table>, ClockLead)>,
    /// The node wants the keyspace's locks, under this number.
    pub wants_keyspace: Option<u64>,
    /// Another group's locks, to be kept where their keys are free.
    pub handed_over: Option<Table>,
    /// The highest that a follower has.
    pub floor: Token,
}

impl From<Standing> for News {
    fn from(standing: Standing) -> Self {
        Self {
            standing,
            adopted: None,
            wants_keyspace: None,
            handed_over: None,
            floor: Token(0),
        }
    }
}
