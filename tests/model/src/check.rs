//! The search: which steps a bound allows, and what is looked for.

use std::fmt;

use holdfast_core::quorum::Shut;
use stateright::{Checker, HasDiscoveries, Model, Property};

use crate::flaw::Flaw;
use crate::group::{Disruption, Group, Resync, Step};
use crate::node::Peer;

#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub nodes: usize,
    pub writes: u8,
    /// The first disruptions, in order.
    pub script: &'static [Disruption],
    /// The script is over before the first tick. Otherwise each of its steps may come at any time.
    pub in_a_burst: bool,
    /// How many disruptions of any kind may follow it.
    pub disruptions: usize,
    /// Each node turns the mode on at a time of its own.
    pub starts_off: bool,
    pub flaw: Option<Flaw>,
}

/// What must hold in every state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    Exclusion,
    TokenOrder,
    /// Turning the mode on in a settled group pauses nothing.
    NoNeedlessWait,
}

/// What must be reached, or the promises would hold for want of grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Grant,
    /// A promoted node confirms a write within the grace period.
    Shortcut,
    /// A promoted node confirms a write after full resyncs alone.
    SlowPath,
    /// A holder renews on another node.
    LockKept,
}

type Condition = fn(&Bound, &Group) -> bool;

const PROMISES: [(Promise, &str, Condition); 3] = [
    (Promise::Exclusion, "exclusion", |_, group| {
        !group.clients.two_holders
    }),
    (Promise::TokenOrder, "token order", |_, group| {
        !group.clients.token_fell
    }),
    (Promise::NoNeedlessWait, "no needless wait", |_, group| {
        let gate = group.nodes[0].quorum().gate(group.now);
        group.disruptions > 0 || matches!(gate, Ok(()) | Err(Shut::Unconfirmed))
    }),
];

const SIGHTS: [(Sight, &str, Condition); 4] = [
    (Sight::Grant, "grant", |_, group| {
        group.trail.granted_by.is_some()
    }),
    (Sight::Shortcut, "shortcut", |_, group| {
        group.trail.took_shortcut
    }),
    (Sight::SlowPath, "slow path", |_, group| {
        group.trail.took_slow_path
    }),
    (Sight::LockKept, "lock kept", |_, group| {
        group.trail.kept_lock
    }),
];

#[derive(Debug)]
pub struct Findings {
    pub states: usize,
    /// Each with the steps that break it.
    pub broken: Vec<(Promise, String)>,
    pub seen: Vec<Sight>,
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} states, reaching {:?}", self.states, self.seen)?;
        let mut broken = self.broken.iter();
        broken.try_for_each(|(promise, steps)| write!(f, "\n{promise:?} is broken by {steps}"))
    }
}

impl Bound {
    /// A group with the mode on, and any disruptions.
    pub fn new(nodes: usize, writes: u8, disruptions: usize) -> Self {
        Self {
            nodes,
            writes,
            script: &[],
            in_a_burst: false,
            disruptions,
            starts_off: false,
            flaw: None,
        }
    }

    /// Visits every state, unless a promise is broken first.
    pub fn search(self, threads: usize) -> Findings {
        let checker = self.checker().threads(threads);
        let checker = checker.finish_when(HasDiscoveries::AnyFailures);
        let checker = checker.spawn_dfs().join();
        let steps = |name| Some(format!("{:?}", checker.discovery(name)?.into_actions()));
        let broken = PROMISES.iter().filter_map(|it| Some((it.0, steps(it.1)?)));
        let seen = SIGHTS.iter().filter(|it| steps(it.1).is_some());
        Findings {
            states: checker.unique_state_count(),
            broken: broken.collect(),
            seen: seen.map(|it| it.0).collect(),
        }
    }

    fn next_disruptions(&self, group: &Group) -> Vec<Disruption> {
        if let Some(&next) = self.script.get(group.disruptions) {
            return vec![next];
        }
        let any_left = group.disruptions < self.script.len() + self.disruptions;
        let nodes = (0..self.nodes).filter(|_| any_left);
        nodes
            .flat_map(|node| self.disruptions_of(node, group))
            .collect()
    }

    fn disruptions_of(&self, node: usize, group: &Group) -> impl Iterator<Item = Disruption> {
        use Disruption::{Attach, Close, Demote, Promote, Restart, StepClock};
        let resyncs = move |to| [Resync::Partial, Resync::Full].map(|how| Attach(node, to, how));
        let connections = 0..group.nodes[node].connections.len();
        [Promote(node), Demote(node), Restart(node), StepClock(node)]
            .into_iter()
            .chain((0..self.nodes).flat_map(resyncs))
            .chain(connections.map(move |connection| Close(node, connection)))
    }
}

impl Model for Bound {
    type State = Group;
    type Action = Step;

    fn init_states(&self) -> Vec<Group> {
        let mut group = Group::settled(self.nodes);
        if !self.starts_off {
            (0..self.nodes).for_each(|node| group.take(Step::TurnOn(node), self.flaw));
        }
        vec![group]
    }

    fn actions(&self, group: &Group, steps: &mut Vec<Step>) {
        // With no write left to make or to confirm, no client can be told anything more.
        let writes_left = group.writes < self.writes;
        if !writes_left && !group.nodes.iter().any(|node| node.holds_replies()) {
            return;
        }
        let may_tick = !self.in_a_burst || group.disruptions >= self.script.len();
        steps.extend(may_tick.then_some(Step::Tick));
        for (id, node) in group.nodes.iter().enumerate() {
            if !node.quorum().is_on() {
                steps.push(Step::TurnOn(id));
            }
            // A second write within a tick would only repeat the first.
            let just_wrote = node
                .holder(group.now)
                .is_some_and(|it| it.from == group.now);
            if writes_left && !just_wrote && node.may_write(group.now, self.flaw) {
                steps.push(Step::Write(id));
            }
            for (index, connection) in node.connections.iter().enumerate() {
                if connection.peer == Peer::Listening && connection.applied < node.log.len() {
                    steps.push(Step::Deliver(id, index));
                }
                if may_tick && connection.peer == Peer::Asleep {
                    steps.push(Step::TickAndHear);
                }
                if connection.acked < connection.applied {
                    steps.push(Step::Ack(id, index));
                }
            }
        }
        let disruptions = self.next_disruptions(group).into_iter();
        steps.extend(
            disruptions
                .filter(|it| group.allows(*it))
                .map(Step::Disrupt),
        );
    }

    fn next_state(&self, group: &Group, step: Step) -> Option<Group> {
        let mut group = group.clone();
        group.take(step, self.flaw);
        Some(group)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let promises = PROMISES.map(|(_, name, holds)| Property::always(name, holds));
        let sights = SIGHTS.map(|(_, name, seen)| Property::sometimes(name, seen));
        promises.into_iter().chain(sights).collect()
    }
}
