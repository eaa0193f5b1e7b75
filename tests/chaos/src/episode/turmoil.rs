//! The faults that are in force: how each begins, goes on and is undone.

use rand::seq::SliceRandom;
use rand::{random_bool, random_range, rng};

use super::group::Group;
use crate::deployment::network::{self, Way};
use crate::fault::Strike;
use crate::history::{MS, Micros, Span, Struck, now};
use crate::stage::Stage;

pub struct Turmoil<'a> {
    pub stage: &'a mut Stage,
    pub group: Group,
    /// The faults that are over.
    pub struck: Vec<Struck>,
    /// Each node that was started again.
    pub restarted: Vec<usize>,
    in_force: Vec<InForce>,
}

struct InForce {
    strike: Strike,
    node: usize,
    since: Micros,
    effect: Effect,
    stalls: Vec<Way>,
}

enum Effect {
    Down,
    Paused,
    OnlyStalls,
    /// This node may not be promoted.
    Barred(usize),
    Flapping {
        peers: Vec<usize>,
        next: Micros,
    },
    ClockOff,
}

impl<'a> Turmoil<'a> {
    pub fn new(stage: &'a mut Stage) -> Self {
        Self {
            group: Group::find(stage.deployment.as_ref()),
            stage,
            struck: Vec::new(),
            restarted: Vec::new(),
            in_force: Vec::new(),
        }
    }

    /// Strikes the primary, or any replica. Tells whether it could: the node may be down already.
    pub fn strike(&mut self, strike: Strike) -> bool {
        use Strike::*;
        self.group.refresh_roles();
        let mut replicas = self.group.others();
        replicas.shuffle(&mut rng());
        // A replica that lags is the one that a forced failover should promote.
        replicas.sort_by_key(|&node| !self.suffers(node, |it| matches!(it, Effect::Barred(_))));
        let node = match strike {
            KillReplica | EmptyReplica | PauseReplica | LagReplica | ForceFailover => replicas[0],
            _ => self.group.primary(),
        };
        if self.suffers(node, |it| matches!(it, Effect::Down | Effect::Paused)) {
            return false;
        }
        let since = now();
        let some_replicas = replicas[..random_range(1..=2)].to_vec();
        let (effect, stalls) = match strike {
            KillPrimary | KillReplica => {
                self.stage.deployment.node_mut(node).kill();
                (Effect::Down, Vec::new())
            }
            PausePrimary | PauseReplica => {
                self.stage.deployment.nodes()[node].pause();
                self.group.member(node).paused = true;
                (Effect::Paused, Vec::new())
            }
            IsolatePrimary => {
                let ways = network::around(self.stage.deployment.as_ref(), node);
                (Effect::OnlyStalls, ways)
            }
            LagReplica => {
                self.set_candidacy(replicas[1], false);
                (
                    Effect::Barred(replicas[1]),
                    vec![Way::new(self.group.primary(), node)],
                )
            }
            OneWayLink => {
                let outward = random_bool(0.5);
                let ways = some_replicas.iter().map(|&replica| Way::new(node, replica));
                let ways = ways.map(|way| if outward { way } else { way.reversed() });
                (Effect::OnlyStalls, ways.collect())
            }
            FlappingLink => {
                let (peers, next) = (some_replicas, since);
                (Effect::Flapping { peers, next }, Vec::new())
            }
            EmptyPrimary | EmptyReplica => {
                self.restart(node, true);
                self.record(strike, node, since);
                return true;
            }
            ForceFailover => {
                let begun = self.stage.deployment.force_failover(node);
                if begun {
                    self.record(strike, node, since);
                }
                return begun;
            }
            StepClock => unreachable!("a step needs a node and a size"),
        };
        self.in_force.push(InForce {
            strike,
            node,
            since,
            effect,
            stalls,
        });
        self.apply_stalls();
        true
    }

    pub fn step_clock(&mut self, node: usize, offset_ms: i64) {
        self.in_force.push(InForce {
            strike: Strike::StepClock,
            node,
            since: now(),
            effect: Effect::ClockOff,
            stalls: Vec::new(),
        });
        self.set_clock(node, offset_ms);
    }

    pub fn in_force(&self) -> usize {
        self.in_force.len()
    }

    /// Undoes one of the faults, at random. A clock waits until its node runs.
    pub fn mend_one(&mut self) {
        self.in_force.shuffle(&mut rng());
        self.in_force
            .sort_by_key(|fault| matches!(fault.effect, Effect::ClockOff));
        let fault = self.in_force.remove(0);
        match fault.effect {
            Effect::Down => self.restart(fault.node, random_bool(0.5)),
            Effect::Paused => {
                self.stage.deployment.nodes()[fault.node].resume();
                self.group.member(fault.node).paused = false;
            }
            Effect::Barred(node) => {
                self.set_candidacy(node, true);
            }
            Effect::ClockOff => self.set_clock(fault.node, 0),
            Effect::OnlyStalls | Effect::Flapping { .. } => {}
        }
        self.apply_stalls();
        self.record(fault.strike, fault.node, fault.since);
    }

    /// A node that was down when its bar was lifted, or that saved the bar, may still have it.
    /// Tells whether every node answered.
    pub fn lift_bars(&mut self) -> bool {
        let mut nodes = self.group.nodes().into_iter();
        nodes.all(|node| self.set_candidacy(node, true))
    }

    /// Moves each flapping link on, if its time has come.
    pub fn flap(&mut self) {
        let mut changed = false;
        for fault in &mut self.in_force {
            let Effect::Flapping { peers, next } = &mut fault.effect else {
                continue;
            };
            if now() < *next {
                continue;
            }
            (*next, changed) = (now() + random_range(50..600) * MS, true);
            if fault.stalls.is_empty() {
                let ways = peers.iter().map(|&peer| Way::new(fault.node, peer));
                fault.stalls = ways.flat_map(|way| [way, way.reversed()]).collect();
                continue;
            }
            fault.stalls.clear();
            for &peer in peers.iter().filter(|_| random_bool(0.5)) {
                network::disconnect(self.stage.deployment.as_ref(), fault.node, peer);
            }
        }
        if changed {
            self.apply_stalls();
        }
    }

    fn suffers(&self, node: usize, is_it: impl Fn(&Effect) -> bool) -> bool {
        let mut faults = self.in_force.iter();
        faults.any(|fault| fault.node == node && is_it(&fault.effect))
    }

    fn apply_stalls(&self) {
        let stalls = self.in_force.iter().flat_map(|fault| fault.stalls.clone());
        network::stall_only(self.stage.deployment.as_ref(), &Vec::from_iter(stalls));
    }

    fn restart(&mut self, node: usize, empty: bool) {
        if empty {
            self.stage.kill_and_wipe(node);
        }
        self.stage.deployment.node_mut(node).restart();
        self.restarted.push(node);
    }

    fn set_candidacy(&mut self, node: usize, allowed: bool) -> bool {
        let command = self.stage.deployment.candidacy(allowed);
        self.group
            .member(node)
            .ask(&command)
            .is_some_and(|reply| reply == "OK")
    }

    fn set_clock(&self, node: usize, offset_ms: i64) {
        self.stage.clocks[node].set_ms(&self.stage.deployment.nodes()[node], offset_ms);
    }

    fn record(&mut self, strike: Strike, node: usize, since: Micros) {
        self.struck.push(Struck {
            strike,
            node: self.stage.deployment.link(node).port(),
            span: Span::new(since, now()),
        });
    }
}
