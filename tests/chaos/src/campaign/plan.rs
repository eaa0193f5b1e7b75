//! Which scenarios a campaign consists of, and how their faults keep within the assumptions.
//!
//! | Assumption | How it is kept |
//! |---|---|
//! | A primary without its journal is new, or hears from an old member | With stock settings, only a group with replicas loses a disk. That is a storm's first fault, and the node returns last, as a replica. |
//! | Clocks agree after a reboot | No storm has both a power loss and a wrong clock. |
//! | Clocks agree across groups | No clock steps where a group may be founded anew. A slot moves once the true time has passed its tokens. |
//! | No slot moves while either end fails over or refuses | A move shares its storm only with a paused client, and waits out any planned failover. |
//! | `FORCE` starts from the best journal at hand | A pair that will need it does not also lose power. |
//!
//! With `lock.quorum-nodes 3`, a node that has lost its disk returns at any time, and in any role.
//! With `lock.grace-ms` too, any disks are lost at any time.

use rand::seq::SliceRandom;

use super::scenario::Expectation::{self, *};
use super::scenario::Scenario;
use super::stage::Mode;
use crate::deployment::Topology::{self, Cluster, Lone, Sentinel};
use crate::fault::Fault::{self, *};
use crate::fault::Target::{All, Primary, Replica, Witness};

const FAULTS_IN_A_STORM: usize = 6;
/// A control stops at the first storm that shows its violation. With a slow clock, most do not.
const STORMS_OF_A_CONTROL: usize = 60;
const SLOT_MOVES: [Fault; 3] = [PauseClient, MoveSlot, MoveSlotAtomically];

/// For one server. The slowest come first.
pub fn scenarios(storms: usize) -> Vec<Scenario> {
    let scenario = |name, topology, mode| Scenario {
        name,
        topology,
        mode,
        storms: deal(topology, mode, storms),
        expectation: NoViolation,
    };
    let lost_disks =
        [Cluster(2), Sentinel(2)].map(|it| scenario("lost disks", it, Mode::Refounding));
    let three_nodes = scenario("quorum-nodes 3", Sentinel(2), Mode::ThreeNodes);
    let stock = Topology::ALL.into_iter().rev();
    let stock = stock.map(|topology| scenario("stock", topology, Mode::Stock));
    // Without failovers, the checker can also hold each refusal to account.
    let calm = [SLOT_MOVES.into(), vec![LoseReplies, PauseClient]].into_iter();
    let calm = Scenario {
        storms: calm.cycle().take(storms.max(2)).collect(),
        ..scenario("no failover", Cluster(0), Mode::Stock)
    };
    let all = lost_disks.into_iter().chain([three_nodes]).chain(stock);
    all.chain([calm]).chain(controls()).collect()
}

/// The same clients and checker with one protection missing, to show that they can fail.
fn controls() -> [Scenario; 4] {
    let control = |name, topology, mode, faults: &[Fault], expectation: Expectation| Scenario {
        name,
        topology,
        mode,
        storms: vec![faults.into(); STORMS_OF_A_CONTROL],
        expectation,
    };
    let (partition, wipe) = (Isolate(Primary), LoseDisk(Primary));
    [
        control(
            "control: opted out",
            Sentinel(2),
            Mode::OptedOut,
            &[partition],
            TwoHolders,
        ),
        control(
            "control: opted out with a fast clock",
            Sentinel(1),
            Mode::OptedOut,
            &[ClockForward(Primary), partition],
            FallingToken,
        ),
        control(
            "control: no journal",
            Lone,
            Mode::Stock,
            &[wipe],
            TwoHolders,
        ),
        control(
            "control: no journal and a slow clock",
            Lone,
            Mode::Stock,
            &[ClockBack(Primary), wipe],
            FallingToken,
        ),
    ]
}

/// Deals storms from shuffled decks, so that every fault comes round.
fn deal(topology: Topology, mode: Mode, storms: usize) -> Vec<Vec<Fault>> {
    let (mut deck, mut dealt) = (Vec::new(), Vec::new());
    for round in 0..storms {
        let mut storm = Vec::new();
        while storm.len() < FAULTS_IN_A_STORM {
            match deck.iter().position(|&it| fits(it, &storm, topology, mode)) {
                Some(card) => storm.push(deck.remove(card)),
                None => deck.extend(shuffled_deck(topology, mode)),
            }
        }
        dealt.push(storm);
        if matches!(topology, Cluster(_)) && round % 3 == 0 {
            dealt.push(SLOT_MOVES.into());
        }
    }
    dealt
}

fn shuffled_deck(topology: Topology, mode: Mode) -> Vec<Fault> {
    let on_either_role = [
        Kill,
        ShutDown,
        Restart,
        LosePower,
        Pause,
        ClockForward,
        ClockBack,
    ];
    let mut deck = vec![PauseClient, LoseReplies];
    deck.extend(on_either_role.map(|fault| fault(Primary)));
    if topology.replicas() > 0 {
        deck.extend(on_either_role.map(|fault| fault(Replica)));
        deck.extend([
            Isolate(Primary),
            Isolate(Primary),
            Isolate(Replica),
            OneWayLink,
            FlappingLink,
        ]);
        deck.extend([
            Kill(Primary),
            Failover,
            Failover,
            Restart(All),
            LosePower(All),
        ]);
        deck.extend([LoseDisk(Primary), LoseDisk(Replica), NewAddress(Replica)]);
    }
    match topology {
        Cluster(0) => deck.extend([NewAddress(Primary), Isolate(Primary)]),
        Cluster(1) => deck.extend([
            NewAddress(Primary),
            Takeover,
            LosePower(Witness),
            Isolate(Witness),
        ]),
        Cluster(_) => deck.extend([NewAddress(Primary), Takeover]),
        Lone | Sentinel(_) => {}
    }
    if mode != Mode::Stock {
        deck.extend([LoseDisk(Primary), LoseDisk(Replica)].repeat(4));
    }
    if mode == Mode::Refounding {
        deck.retain(|fault| !fault.steps_a_clock());
        deck.push(LoseDisk(All));
    }
    deck.shuffle(&mut rand::rng());
    deck
}

/// Whether `fault` may follow `earlier` in a storm.
fn fits(fault: Fault, earlier: &[Fault], topology: Topology, mode: Mode) -> bool {
    let had = |is_it: fn(Fault) -> bool| earlier.iter().copied().any(is_it);
    let needs_force = topology == Sentinel(1) && earlier.contains(&LoseDisk(Replica));
    match fault {
        LoseDisk(_) => mode == Mode::Refounding || earlier.is_empty(),
        LosePower(_) => !had(Fault::steps_a_clock) && !needs_force,
        ClockForward(_) | ClockBack(_) => !had(Fault::cuts_power),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_scenario_has_every_fault_of_its_deck() {
        for topology in Topology::ALL {
            let dealt = deal(topology, Mode::Stock, 14).concat();
            let mut deck = shuffled_deck(topology, Mode::Stock).into_iter();
            assert_eq!(
                deck.find(|fault| !dealt.contains(fault)),
                None,
                "{topology}"
            );
        }
    }
}
