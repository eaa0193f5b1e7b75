//! The names of the faults.

use serde::Serialize;

/// A fault that comes alone, with automatic failover on only if it calls for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Fault {
    /// kill -9 of a primary, which returns once it has been replaced.
    Crash,
    /// The same, after its replicas have heard nothing for a while.
    CrashWithReplicationCut,
    /// kill -9 of a primary, which returns at once from its AOF.
    Restart,
    RestartEmpty,
    /// FAILOVER or CLUSTER FAILOVER.
    HandOver,
    /// A primary keeps its clients but loses the other servers, until its successor is granting.
    Partition,
    /// SIGSTOP of a primary, until it has been replaced.
    PausePrimary,
    /// A crash. Then the Sentinels hear late from the new primary, as on an overloaded machine.
    CrashAndDelaySentinels,
    /// SIGSTOP of a client, for longer than a lease.
    PauseClient,
    LoseReplies,
    RewriteAof,
    MoveSlot,
    MoveSlotAtomically,
    /// An empty restart, with the clock an hour slow.
    SetClockBack,
    /// The same, and LOCK.TOKENFLOOR from a correct clock during the grace period.
    SetClockBackAndRaiseFloor,
}

impl Fault {
    /// Whether a primary dies or is replaced.
    pub fn is_failover_or_crash(self) -> bool {
        !self.is_slot_move()
            && !matches!(
                self,
                Self::PauseClient | Self::LoseReplies | Self::RewriteAof
            )
    }

    pub fn is_slot_move(self) -> bool {
        matches!(self, Self::MoveSlot | Self::MoveSlotAtomically)
    }
}

/// A fault of an [`Episode`]. It may come while others last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Strike {
    /// kill -9. The node returns later, from its AOF or empty.
    KillPrimary,
    KillReplica,
    /// kill -9, and a start at once without the data.
    EmptyPrimary,
    EmptyReplica,
    /// SIGSTOP.
    PausePrimary,
    PauseReplica,
    /// The primary keeps its clients, but loses the other servers and the Sentinels.
    IsolatePrimary,
    /// A replica hears nothing from the primary, and is the only one that may be promoted.
    LagReplica,
    /// Between the primary and a replica or both, bytes pass in one direction only.
    OneWayLink,
    /// The link between the primary and a replica or both stalls, closes and heals by turns.
    FlappingLink,
    /// SENTINEL FAILOVER or CLUSTER FAILOVER TAKEOVER.
    ForceFailover,
    /// A node's wall clock jumps by some seconds, and is corrected later.
    StepClock,
}

/// What happens to a group of three between two times at which it is whole. Automatic failover
/// is on throughout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Episode {
    /// The primary of a long undisturbed group is killed, and the failover is timed.
    Crash,
    /// A replica of such a group is killed, which no client should notice.
    ReplicaCrash,
    /// Another node is killed during the failover.
    SecondCrash,
    /// The primary is killed while the replica that will replace it lags.
    LaggingPromotion,
    EmptyRestart,
    /// The primary is isolated until its successor has been granting for a while.
    Partition,
    /// The primary is stopped until it has been replaced.
    Pause,
    /// A forced failover, while the old primary's replicas lag.
    Takeover,
    /// The primary's clock steps forward.
    ClockForward,
    /// Any node's clock steps either way.
    ClockAnyWay,
    /// The primary's clock steps forward, and then it is killed. Majority mode does not cover this.
    ClockForwardAndCrash,
    /// Five faults at random, other than a step of a clock.
    Storm,
}

impl Episode {
    pub fn steps_a_clock(self) -> bool {
        matches!(
            self,
            Self::ClockForward | Self::ClockAnyWay | Self::ClockForwardAndCrash
        )
    }
}
