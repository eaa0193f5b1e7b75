//! Ways to take one rule away. The state machine has no switch for any: the model lies to it, or
//! ignores its answer.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// The reply to a grant is not held.
    UnconfirmedGrants,
    /// The reply to a re-entry or a renewal is not held.
    UnconfirmedRenewals,
    /// A write's offset is read before the write is in the stream.
    EarlyOffset,
    /// A new link is as good as an old one.
    YoungLinksCount,
    /// A replica that reconnects keeps its link's age.
    ReconnectKeepsAge,
    /// A change of role drops the unconfirmed writes, and keeps the links' ages.
    RoleChangeKeepsAge,
    /// Each connection counts, though two have one address.
    ConnectionsCount,
    /// A forward step of the clock is not noticed.
    StepUnnoticed,
    /// The gate stays open although a write is overdue.
    OverdueIgnored,
    /// The gate stays open although too few links count.
    LackIgnored,
    /// The grace period covers the longest lease, but not the timeout.
    GraceWithoutTimeout,
    /// A node that has just started is clean.
    StartIsClean,
    /// A node that has just had a full resync is clean.
    LoadIsClean,
    /// An unclean replica does not sleep on a vouch.
    AnyReplicaVouches,
    /// A vouch that is in a full resync's snapshot is taken as run.
    VouchInSnapshot,
    /// A token is one more than the last that the node has seen, whatever its clock says.
    CountedTokens,
}
