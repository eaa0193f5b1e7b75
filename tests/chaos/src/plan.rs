//! Which scenarios a run consists of.

use rand::seq::SliceRandom;

use crate::deployment::Topology::{self, Cluster, Sentinel};
use crate::fault::Episode;
use crate::fault::Fault::{self, *};
use crate::scenario::{Expectation, Scenario, Script};
use crate::stage::Protection;

/// What a run must amount to, over all its servers. Controls do not count.
#[derive(Default)]
pub struct Quota {
    pub failovers_or_crashes: usize,
    pub crashes_losing_writes: usize,
    pub slot_moves: usize,
    pub majority_faults: usize,
    pub grants: usize,
    /// Only a long run is judged by its rates and its timing.
    pub is_full_length: bool,
}

pub const SHORT_QUOTA: Quota = Quota {
    failovers_or_crashes: 8,
    crashes_losing_writes: 1,
    slot_moves: 4,
    majority_faults: 0,
    grants: 2000,
    is_full_length: false,
};

pub const LONG_QUOTA: Quota = Quota {
    failovers_or_crashes: 100,
    crashes_losing_writes: 10,
    slot_moves: 100,
    majority_faults: 0,
    grants: 100_000,
    is_full_length: true,
};

pub const MAJORITY_QUOTA: Quota = Quota {
    failovers_or_crashes: 0,
    crashes_losing_writes: 0,
    slot_moves: 0,
    majority_faults: 1000,
    grants: 50_000,
    is_full_length: true,
};

pub const SHORT_MAJORITY_QUOTA: Quota = Quota {
    majority_faults: 30,
    grants: 1000,
    is_full_length: false,
    ..MAJORITY_QUOTA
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

/// Majority mode's part of the short run: each episode once, and a control for each topology.
pub fn short_majority() -> Vec<Scenario> {
    use Episode::*;
    let in_both = |topology| {
        [
            in_majority_mode(
                "majority 1",
                topology,
                vec![ReplicaCrash, Crash, LaggingPromotion, Storm],
            ),
            in_majority_mode("majority 2", topology, vec![SecondCrash, Takeover, Storm]),
        ]
    };
    let mut scenarios = vec![
        in_majority_mode(
            "majority 3",
            Sentinel,
            vec![ClockForward, EmptyRestart, Pause],
        ),
        in_majority_mode("majority 3", Cluster, vec![ClockAnyWay, Partition]),
        mode_off(Sentinel, Takeover),
        mode_off(Cluster, Partition),
    ];
    scenarios.extend([Sentinel, Cluster].into_iter().flat_map(in_both));
    scenarios
}

/// What one topology on one server goes through in majority mode. Each round has a new deployment.
pub fn majority(topology: Topology, rounds: usize) -> Vec<Scenario> {
    use Episode::*;
    let round = |number: usize| {
        let mut episodes = vec![ReplicaCrash, SecondCrash, LaggingPromotion, EmptyRestart];
        episodes.extend([Partition, Pause, Takeover, ClockForward, ClockAnyWay]);
        episodes.extend([Crash; 3]);
        episodes.extend([Storm; 6]);
        episodes.shuffle(&mut rand::rng());
        in_majority_mode(&format!("majority, round {number}"), topology, episodes)
    };
    let mut scenarios: Vec<_> = (1..=rounds).map(round).collect();
    let harmful = [
        LaggingPromotion,
        EmptyRestart,
        Partition,
        Takeover,
        ClockForward,
        Storm,
    ];
    scenarios.extend(harmful.map(|episode| mode_off(topology, episode)));
    scenarios.push(Scenario {
        expectation: Expectation::TwoHolders,
        ..in_majority_mode(
            "majority, not covered",
            topology,
            vec![ClockForwardAndCrash; 10],
        )
    });
    scenarios
}

fn in_majority_mode(name: &str, topology: Topology, episodes: Vec<Episode>) -> Scenario {
    Scenario {
        name: name.to_owned(),
        topology,
        protection: Protection::Majority,
        script: Script::Episodes(episodes),
        min_grants: 0,
        expectation: Expectation::NoViolation,
    }
}

/// A control: the same group, clients and episode, with the module's default settings.
fn mode_off(topology: Topology, episode: Episode) -> Scenario {
    Scenario {
        protection: Protection::Nothing,
        expectation: Expectation::TwoHolders,
        ..in_majority_mode(
            &format!("mode off, {episode:?}"),
            topology,
            vec![episode; 10],
        )
    }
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
    let mut splits = vec![Partition, PausePrimary, CrashWithReplicationCut];
    let per_round = 2 * (crashes.len() + splits.len()) * servers;
    let rounds = LONG_QUOTA.failovers_or_crashes.div_ceil(per_round);
    if topology == Sentinel {
        splits.push(CrashAndDelaySentinels);
    }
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
        name: "grace".to_owned(),
        topology,
        protection: Protection::Grace,
        script: Script::Faults(faults),
        min_grants,
        expectation: Expectation::NoViolation,
    }
}

fn with_confirmation(topology: Topology, faults: Vec<Fault>, min_grants: usize) -> Scenario {
    Scenario {
        name: "grace and confirmation".to_owned(),
        protection: Protection::GraceAndConfirmation,
        ..with_grace(topology, faults, min_grants)
    }
}

/// The same clients and checker with one protection missing, to show that they can fail.
fn controls() -> [Scenario; 5] {
    let on_sentinel = |faults| with_grace(Sentinel, faults, 0);
    [
        Scenario {
            name: "lost writes without grace".to_owned(),
            protection: Protection::Nothing,
            expectation: Expectation::TwoHoldersButRisingTokens,
            ..on_sentinel(vec![CrashWithReplicationCut; 20])
        },
        Scenario {
            name: "partition without confirmation".to_owned(),
            expectation: Expectation::TwoHoldersButRisingTokens,
            ..on_sentinel(vec![Partition; 10])
        },
        Scenario {
            name: "late Sentinels without confirmation".to_owned(),
            expectation: Expectation::TwoHoldersButRisingTokens,
            ..on_sentinel(vec![CrashAndDelaySentinels; 5])
        },
        Scenario {
            name: "clock set back".to_owned(),
            expectation: Expectation::FallingToken,
            ..on_sentinel(vec![SetClockBack])
        },
        Scenario {
            name: "clock set back and floor raised".to_owned(),
            ..on_sentinel(vec![SetClockBackAndRaiseFloor])
        },
    ]
}
