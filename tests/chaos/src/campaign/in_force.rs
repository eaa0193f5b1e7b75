//! The faults that are in force: how each begins, goes on and is undone.

use std::fs;

use holdfast_testkit::{true_ms, wait_until};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{random_bool, random_range, rng};

use super::stage::Stage;
use crate::client::{Stopped, TAGS, pause};
use crate::deployment::network::{self, Way};
use crate::deployment::{Deployment, Repair};
use crate::fault::{Fault, Target};
use crate::history::{MS, Micros, Span, Struck, now};

const LONGEST_STEP_MS: i64 = 6000;
/// For how long, by its own clock, a replica goes on trying after CLUSTER FAILOVER.
const MANUAL_FAILOVER_MS: i64 = 5000;

pub struct InForce<'a> {
    pub stage: &'a mut Stage,
    /// The nodes that serve the clients' keys. The first was the primary at the start.
    pub group: Vec<usize>,
    /// The faults that are over.
    pub struck: Vec<Struck>,
    /// A node that has lost its disk, and that [`mend_one`](Self::mend_one) does not bring back.
    pub gone: Option<Struck>,
    pub repairs: Vec<Repair>,
    witness: Option<usize>,
    lasting: Vec<(Struck, Effect)>,
}

enum Effect {
    Down,
    Paused,
    Stalls(Vec<Way>),
    Flapping {
        peers: Vec<usize>,
        stalled: bool,
        next: Micros,
    },
    ClockOff,
    LosingReplies,
    ClientStopped {
        _until_dropped: Stopped,
    },
}

impl<'a> InForce<'a> {
    /// The deployment must be whole.
    pub fn new(stage: &'a mut Stage) -> Self {
        let group = stage.deployment.group_for(TAGS[0]);
        let witness = match (&stage.deployment, stage.deployment.status(group[0])) {
            (Deployment::Cluster(cluster), Some(status)) => {
                (0..cluster.nodes.len()).find(|&node| status.is("lock_witness", cluster.id(node)))
            }
            _ => None,
        };
        Self {
            stage,
            group,
            witness,
            struck: Vec::new(),
            gone: None,
            repairs: Vec::new(),
            lasting: Vec::new(),
        }
    }

    /// How many can be mended.
    pub fn count(&self) -> usize {
        self.lasting.len()
    }

    pub fn primary(&self) -> Option<usize> {
        self.stage.deployment.primary_among(&self.running())
    }

    /// Tells whether it could: the target may be down already.
    pub fn strike(&mut self, fault: Fault) -> bool {
        self.revive_hung_nodes();
        let nodes = self.targets(fault);
        if nodes.is_empty() {
            return false;
        }
        let mut struck = Struck {
            fault,
            nodes,
            span: Span::new(now(), now()),
        };
        match self.begin(fault, &struck.nodes) {
            Err(Impossible) => return false,
            Ok(None) if fault.loses_a_disk() => self.gone = Some(struck),
            Ok(None) => {
                struck.span.end = now();
                self.struck.push(struck);
            }
            Ok(Some(effect)) => self.lasting.push((struck, effect)),
        }
        self.apply_stalls();
        true
    }

    fn targets(&self, fault: Fault) -> Vec<usize> {
        use Fault::*;
        let target = match fault {
            Kill(it) | ShutDown(it) | Restart(it) | LosePower(it) | LoseDisk(it)
            | NewAddress(it) | Pause(it) | Isolate(it) | ClockForward(it) | ClockBack(it) => it,
            Failover | Takeover => Target::Replica,
            PauseClient => return vec![self.group[0]],
            OneWayLink | FlappingLink | LoseReplies | MoveSlot | MoveSlotAtomically => {
                Target::Primary
            }
        };
        let (mut running, primary) = (self.running(), self.primary());
        match target {
            Target::All => running,
            Target::Primary => Vec::from_iter(primary),
            Target::Witness => Vec::from_iter(self.witness.filter(|&node| self.runs(node))),
            Target::Replica => {
                running.retain(|&node| Some(node) != primary);
                Vec::from_iter(running.choose(&mut rng()).copied())
            }
        }
    }

    /// Returns what remains to be undone.
    fn begin(&mut self, fault: Fault, nodes: &[usize]) -> Result<Option<Effect>, Impossible> {
        use Fault::*;
        let node = nodes[0];
        let mut peers = Vec::from_iter(self.group.iter().copied().filter(|&it| it != node));
        peers.shuffle(&mut rng());
        peers.truncate(random_range(1..=2));
        let clock_is_off = self.suffers(node, |it| matches!(it, Effect::ClockOff));
        let client_is_stopped = self.lasting.iter().any(|it| it.0.fault == PauseClient);
        let stays_out = self.stage.keeps_empty_nodes_out();
        let deployment = &mut self.stage.deployment;
        let momentary = |done: bool| done.then_some(None).ok_or(Impossible);
        Ok(Some(match fault {
            LoseDisk(_) if stays_out => {
                deployment.node_mut(node).lose_disk();
                return Ok(None);
            }
            Kill(_) | ShutDown(_) | LosePower(_) | LoseDisk(_) | NewAddress(_) => {
                nodes
                    .iter()
                    .for_each(|&node| bring_down(deployment, node, fault));
                Effect::Down
            }
            Restart(_) => {
                nodes
                    .iter()
                    .for_each(|&node| deployment.node_mut(node).kill());
                nodes
                    .iter()
                    .for_each(|&node| deployment.node_mut(node).restart());
                return Ok(None);
            }
            Pause(_) => {
                deployment.nodes()[node].pause();
                Effect::Paused
            }
            Isolate(_) => Effect::Stalls(network::around(deployment, node)),
            OneWayLink => {
                let outward = random_bool(0.5);
                let ways = peers.iter().map(|&peer| Way::new(node, peer));
                Effect::Stalls(Vec::from_iter(
                    ways.map(|it| if outward { it } else { it.reversed() }),
                ))
            }
            FlappingLink => Effect::Flapping {
                peers,
                stalled: false,
                next: now(),
            },
            ClockForward(_) | ClockBack(_) if clock_is_off => return Err(Impossible),
            ClockForward(_) | ClockBack(_) => {
                let sign = if let ClockBack(_) = fault { -1 } else { 1 };
                self.set_clock(node, sign * random_range(2000..LONGEST_STEP_MS));
                Effect::ClockOff
            }
            Failover => {
                self.stage.failover_due_until = now() + (MANUAL_FAILOVER_MS + LONGEST_STEP_MS) * MS;
                return momentary(deployment.fail_over(node));
            }
            Takeover => {
                let reply = deployment.ask(node, "CLUSTER FAILOVER TAKEOVER");
                return momentary(reply.is_some_and(|reply| reply == "OK"));
            }
            PauseClient if client_is_stopped => return Err(Impossible),
            PauseClient => Effect::ClientStopped {
                _until_dropped: self.stage.clients.stop_one(),
            },
            LoseReplies => {
                deployment.link(node).drop_replies(0.1);
                Effect::LosingReplies
            }
            MoveSlot | MoveSlotAtomically => {
                move_slot(deployment, fault == MoveSlotAtomically);
                return Ok(None);
            }
        }))
    }

    /// Undoes one of the faults, at random. A clock waits until its node runs.
    pub fn mend_one(&mut self) {
        self.revive_hung_nodes();
        self.lasting.shuffle(&mut rng());
        let can_mend = |(struck, effect): &(Struck, Effect)| {
            !matches!(effect, Effect::ClockOff) || self.runs(struck.nodes[0])
        };
        let index = self.lasting.iter().position(can_mend);
        let (mut struck, effect) = self
            .lasting
            .remove(index.expect("what stopped it can be mended"));
        for &node in &struck.nodes {
            // The Sentinels find a node at a new address only once it follows their primary.
            if let Fault::NewAddress(_) = struck.fault
                && let Some(primary) = self.primary()
            {
                self.stage.deployment.point_at(node, primary);
            }
            let deployment = &mut self.stage.deployment;
            match effect {
                Effect::Down => deployment.node_mut(node).restart(),
                Effect::Paused => deployment.nodes()[node].resume(),
                Effect::LosingReplies => deployment.link(node).drop_replies(0.0),
                Effect::ClockOff => self.set_clock(node, 0),
                Effect::Stalls(_) | Effect::Flapping { .. } | Effect::ClientStopped { .. } => {}
            }
        }
        self.apply_stalls();
        struck.span.end = now();
        self.struck.push(struck);
    }

    /// Moves each flapping link on, if its time has come.
    pub fn flap(&mut self) {
        let mut changed = false;
        for (struck, effect) in &mut self.lasting {
            if let Effect::Flapping {
                peers,
                stalled,
                next,
            } = effect
                && now() >= *next
            {
                (*next, *stalled, changed) = (now() + random_range(50..600) * MS, !*stalled, true);
                for &peer in peers.iter().filter(|_| !*stalled && random_bool(0.5)) {
                    network::disconnect(&self.stage.deployment, struck.nodes[0], peer);
                }
            }
        }
        if changed {
            self.apply_stalls();
        }
    }

    /// Most steps would wait in vain for such a node.
    pub fn revive_hung_nodes(&mut self) {
        for node in 0..self.stage.deployment.nodes().len() {
            if self.runs(node) {
                self.stage.deployment.revive(node, &mut self.repairs);
            }
        }
    }

    fn running(&self) -> Vec<usize> {
        Vec::from_iter(self.group.iter().copied().filter(|&node| self.runs(node)))
    }

    fn runs(&self, node: usize) -> bool {
        !self.suffers(node, |it| matches!(it, Effect::Down | Effect::Paused))
            && self.gone.as_ref().is_none_or(|it| it.nodes != [node])
    }

    fn suffers(&self, node: usize, is_it: impl Fn(&Effect) -> bool) -> bool {
        (self.lasting.iter()).any(|(struck, effect)| struck.nodes.contains(&node) && is_it(effect))
    }

    fn apply_stalls(&self) {
        let stalls = self
            .lasting
            .iter()
            .flat_map(|(struck, effect)| match effect {
                Effect::Stalls(ways) => ways.clone(),
                Effect::Flapping {
                    peers,
                    stalled: true,
                    ..
                } => {
                    let ways = peers.iter().map(|&peer| Way::new(struck.nodes[0], peer));
                    ways.flat_map(|way| [way, way.reversed()]).collect()
                }
                _ => Vec::new(),
            });
        network::stall_only(&self.stage.deployment, &Vec::from_iter(stalls));
    }

    fn set_clock(&self, node: usize, offset_ms: i64) {
        self.stage.clocks[node].set_ms(&self.stage.deployment.nodes()[node], offset_ms);
    }
}

struct Impossible;

fn bring_down(deployment: &mut Deployment, node: usize, fault: Fault) {
    let server = deployment.node_mut(node);
    match fault {
        Fault::ShutDown(_) => server.shut_down(),
        Fault::LosePower(_) => server.lose_power(),
        Fault::NewAddress(_) => deployment.change_address(node),
        Fault::LoseDisk(_) => {
            server.kill();
            // With this file a Cluster's node returns by itself, even as an empty primary.
            let path = server.dir().join("nodes.conf");
            let place_in_cluster = fs::read(&path);
            server.lose_disk();
            if let Ok(contents) = place_in_cluster {
                fs::write(path, contents).expect("the directory is writable");
            }
        }
        _ => server.kill(),
    }
}

/// Moves the slot of the clients' keys to another shard, within the assumptions about a move.
fn move_slot(deployment: &Deployment, atomically: bool) {
    let Deployment::Cluster(cluster) = deployment else {
        unreachable!("only a Cluster has slots");
    };
    // A busy machine could otherwise depose either end.
    let forbid_failovers = |answer: &str| {
        for node in 0..cluster.nodes.len() {
            (cluster.connect(node)).ok(["CONFIG", "SET", "cluster-replica-no-failover", answer]);
        }
    };
    forbid_failovers("yes");
    let slot = cluster.slot_of(TAGS[0]);
    let source = cluster.owner_of(slot);
    // The token of a free key rises across groups only by their clocks, and a step outruns those.
    wait_until("the clock has passed the source's tokens", || {
        cluster.connect(source).info_int("lock_token_floor") / 1000 <= true_ms()
    });
    let mut others = cluster.primaries();
    others.retain(|&node| node != source);
    let target = *others.choose(&mut rng()).expect("there are three");
    if atomically && cluster.has_atomic_moves() {
        cluster.move_slot_atomically(slot, target);
    } else {
        let half_done = cluster.begin_move(slot, target);
        // Clients get time to meet the slot with its keys on both nodes.
        pause(random_range(0..100) * MS);
        half_done.finish();
    }
    forbid_failovers("no");
}
