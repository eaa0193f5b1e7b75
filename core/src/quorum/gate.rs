//! Why the server may write no grant, re-entry or renewal.

use crate::Millis;

/// The text follows `NOQUORUM` in a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Shut {
    #[error("too few replicas are attached: {attached}, and a majority needs {needed}")]
    TooFewReplicas { attached: usize, needed: usize },
    #[error(
        "too many replicas are attached: {attached}, and lock.quorum-nodes allows for {allowed}"
    )]
    TooManyReplicas { attached: usize, allowed: usize },
    #[error(
        "leases that this server never saw may still be running, for at most {opens_in} more \
         (lock.grace-ms)"
    )]
    YoungLinks { opens_in: Millis },
    #[error("a majority has not confirmed a write within lock.quorum-timeout-ms")]
    Unconfirmed,
}

impl Shut {
    /// The reason in one word, for INFO.
    pub fn name(&self) -> &'static str {
        match self {
            Self::TooFewReplicas { .. } => "too-few-replicas",
            Self::TooManyReplicas { .. } => "too-many-replicas",
            Self::YoungLinks { .. } => "young-links",
            Self::Unconfirmed => "unconfirmed-write",
        }
    }

    /// When time alone will remove this reason. A replica that vouches removes it sooner.
    pub fn opens_in(&self) -> Option<Millis> {
        match *self {
            Self::YoungLinks { opens_in } => Some(opens_in),
            _ => None,
        }
    }
}
