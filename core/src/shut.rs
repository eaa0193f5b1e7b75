//! Why the server may write no grant, re-entry or renewal.

use std::sync::Arc;

use crate::units::Millis;

/// The text follows `NOQUORUM` in a reply, and gives the cure after its last semicolon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shut {
    #[error("the primary is recovering its locks, which takes a moment; try again")]
    Recovering,
    #[error(
        "too few of the group's nodes answer, and these are missing: {0}; during a failover just \
         resend, and otherwise bring one back with its journal, as a replica of this node, or, if they \
         are gone for good, send LOCK.RECOVER FORCE"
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
