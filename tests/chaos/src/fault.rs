//! The names of the campaign's faults.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Fault {
    /// kill -9. The node returns later.
    Kill(Target),
    /// SIGTERM. The node returns later, with its snapshot.
    ShutDown(Target),
    /// kill -9, and a start at once.
    Restart(Target),
    /// The node returns later with another boot id, and without some of what it had not synced.
    LosePower(Target),
    /// The node returns later with an empty directory.
    LoseDisk(Target),
    /// kill -9. The node returns later at another address.
    NewAddress(Target),
    /// SIGSTOP.
    Pause(Target),
    /// The node keeps its clients, but loses the other servers and the Sentinels.
    Isolate(Target),
    /// The node's wall clock jumps by some seconds, and is corrected later.
    ClockForward(Target),
    ClockBack(Target),
    /// Between the primary and some replicas, bytes pass in one direction only.
    OneWayLink,
    /// The link between the primary and some replicas stalls, closes and heals by turns.
    FlappingLink,
    /// SENTINEL FAILOVER or CLUSTER FAILOVER.
    Failover,
    /// CLUSTER FAILOVER TAKEOVER, which asks nobody.
    Takeover,
    /// SIGSTOP of a client.
    PauseClient,
    /// A tenth of the primary's replies to its clients are lost.
    LoseReplies,
    /// With MIGRATE.
    MoveSlot,
    /// By the server's own migration, or with MIGRATE if it has none.
    MoveSlotAtomically,
}

/// Which nodes of the group a fault strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Target {
    Primary,
    Replica,
    All,
    /// The node of another shard that votes with a pair.
    Witness,
}

impl Fault {
    pub fn steps_a_clock(self) -> bool {
        matches!(self, Self::ClockForward(_) | Self::ClockBack(_))
    }

    pub fn cuts_power(self) -> bool {
        matches!(self, Self::LosePower(_))
    }

    pub fn loses_a_disk(self) -> bool {
        matches!(self, Self::LoseDisk(_))
    }

    /// Whether every server stays up, and in touch with the others.
    pub fn spares_the_servers(self) -> bool {
        use Fault::*;
        matches!(
            self,
            PauseClient | LoseReplies | MoveSlot | MoveSlotAtomically
        )
    }

    /// Whether a replica takes over if the fault lasts.
    pub fn deposes_the_primary(self) -> bool {
        use Fault::*;
        match self {
            Kill(target) | ShutDown(target) | LosePower(target) | LoseDisk(target)
            | Pause(target) | Isolate(target) => target == Target::Primary,
            _ => false,
        }
    }
}
