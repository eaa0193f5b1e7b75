//! Which scenarios a run consists of.

use rand::seq::SliceRandom;

use crate::deployment::Topology::{self, Cluster, Sentinel};
use crate::fault::Fault::{self, *};
use crate::scenario::{Expectation, Protection, Scenario};

/// What a run must amount to, over all its servers. Controls do not count.
#[derive(Default)]
pub struct Quota {
    pub failovers_or_crashes: usize,
    pub crashes_losing_writes: usize,
    pub slot_moves: usize,
    pub grants: usize,
}

pub const SHORT_QUOTA: Quota = Quota {
    failovers_or_crashes: 8,
    crashes_losing_writes: 1,
    slot_moves: 4,
    grants: 2000,
};

pub const LONG_QUOTA: Quota = Quota {
    failovers_or_crashes: 100,
    crashes_losing_writes: 10,
    slot_moves: 100,
    grants: 100_000,
};

/// Each kind of fault at least once.
pub fn short() -> Vec<Scenario> {
    let grants = SHORT_QUOTA.grants / 4;
    let cluster_faults = [
        MoveSlot,
        CrashWithReplicationCut,
        MoveSlotAtomically,
        RewriteAof,
        Restart,
    ];
    let mut scenarios = vec![
        with_grace(
            Sentinel,
            vec![CrashWithReplicationCut, RestartEmpty, HandOver],
            grants,
        ),
        with_grace(Cluster, cluster_faults.into(), grants),
        with_confirmation(
            Sentinel,
            vec![PausePrimary, PauseClient, LoseReplies, Crash],
            grants,
        ),
        with_confirmation(
            Cluster,
            vec![MoveSlot, Partition, MoveSlotAtomically, HandOver],
            grants,
        ),
    ];
    scenarios.extend(controls());
    scenarios
}

/// The share of the long campaign that falls to one topology on one of `servers` servers.
pub fn long(topology: Topology, servers: usize) -> Vec<Scenario> {
    let crashes = [
        Crash,
        CrashWithReplicationCut,
        CrashWithReplicationCut,
        Restart,
        RestartEmpty,
        HandOver,
    ];
    let splits = [Partition, PausePrimary, CrashWithReplicationCut];
    let per_round = 2 * (crashes.len() + splits.len()) * servers;
    let rounds = LONG_QUOTA.failovers_or_crashes.div_ceil(per_round);
    let grants = LONG_QUOTA.grants.div_ceil(4 * servers);
    let mixed = |failovers: &[Fault]| {
        let mut round = [failovers, &[PauseClient, LoseReplies, RewriteAof]].concat();
        if topology == Cluster {
            round.extend([MoveSlot, MoveSlotAtomically].repeat(5));
        }
        let mut faults = round.repeat(rounds);
        faults.shuffle(&mut rand::rng());
        faults
    };
    let mut scenarios = vec![
        with_grace(topology, mixed(&crashes), grants),
        with_confirmation(topology, mixed(&splits), grants),
    ];
    if topology == Sentinel {
        scenarios.extend(controls());
    }
    scenarios
}

fn with_grace(topology: Topology, faults: Vec<Fault>, min_grants: usize) -> Scenario {
    Scenario {
        name: "grace",
        topology,
        protection: Protection::Grace,
        faults,
        min_grants,
        expectation: Expectation::NoViolation,
    }
}

fn with_confirmation(topology: Topology, faults: Vec<Fault>, min_grants: usize) -> Scenario {
    Scenario {
        name: "grace and confirmation",
        protection: Protection::GraceAndConfirmation,
        ..with_grace(topology, faults, min_grants)
    }
}

/// The same clients and checker with one protection missing, to show that they can fail.
fn controls() -> [Scenario; 4] {
    let on_sentinel = |faults| with_grace(Sentinel, faults, 0);
    [
        Scenario {
            name: "lost writes without grace",
            protection: Protection::Nothing,
            expectation: Expectation::TwoHoldersButRisingTokens,
            ..on_sentinel(vec![CrashWithReplicationCut; 20])
        },
        Scenario {
            name: "partition without confirmation",
            expectation: Expectation::TwoHoldersButRisingTokens,
            ..on_sentinel(vec![Partition; 10])
        },
        Scenario {
            name: "clock set back",
            expectation: Expectation::FallingToken,
            ..on_sentinel(vec![SetClockBack])
        },
        Scenario {
            name: "clock set back and floor raised",
            ..on_sentinel(vec![SetClockBackAndRaiseFloor])
        },
    ]
}
