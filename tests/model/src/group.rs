//! The group's state, and what each step does to it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use holdfast_core::Monotonic;

use crate::flaw::Flaw;
use crate::node::{Lease, Node, Peer};
use crate::time::{Ages, GRACE, ORIGIN, TICK};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resync {
    /// Possible whenever the replica's log begins the primary's, which is more than servers allow.
    Partial,
    Full,
}

/// Nodes are numbered from 0, which is the first primary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disruption {
    Promote(usize),
    /// It is told to follow a primary that it does not reach.
    Demote(usize),
    /// It comes back empty, and is a primary until it attaches.
    Restart(usize),
    StepClock(usize),
    /// The first node becomes a replica of the second. Its last connection stays half open.
    Attach(usize, usize, Resync),
    /// The node closes its connection with this index.
    Close(usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Tick,
    /// A tick that begins with the answers of the replicas that slept on a vouch.
    TickAndHear,
    TurnOn(usize),
    /// A grant if the node sees the lock as free, and otherwise its holder's re-entry or renewal.
    Write(usize),
    /// The replica on a node's connection with this index runs what it has been sent.
    Deliver(usize, usize),
    /// The node hears how far that replica has got.
    Ack(usize, usize),
    Disrupt(Disruption),
}

/// What the clients have been told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Clients {
    /// The latest lease of the grant with the highest token.
    newest: Option<Lease>,
    pub two_holders: bool,
    pub token_fell: bool,
}

impl Clients {
    fn hear(&mut self, lease: Lease, now: Monotonic) {
        if let Some(other) = self.newest.filter(|other| other.owner != lease.owner) {
            self.two_holders |= other.runs_at(now);
            self.token_fell |= lease.token <= other.token;
        }
        self.newest = self.newest.max(Some(lease));
    }
}

/// How a state was first reached. No step depends on it, so it is not hashed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    /// The last node to be promoted, and when.
    promoted: Option<(usize, Monotonic)>,
    had_partial_resync: bool,
    /// The node that last replied.
    pub granted_by: Option<usize>,
    pub took_shortcut: bool,
    pub took_slow_path: bool,
    pub kept_lock: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub now: Monotonic,
    pub nodes: Vec<Arc<Node>>,
    pub writes: u8,
    pub disruptions: usize,
    /// The promises cover the writes from this serial on, made once every node had the mode on.
    covered_from: Option<u8>,
    pub clients: Clients,
    pub trail: Trail,
}

impl Hash for Group {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mut ages = Ages::at(self.now);
        (&self.nodes, self.writes, self.disruptions).hash(&mut ages);
        (self.covered_from, &self.clients).hash(&mut ages);
        hasher.write_u64(ages.finish());
    }
}

impl Group {
    /// A primary whose replicas have been attached for the grace period, with the mode off.
    pub fn settled(nodes: usize) -> Self {
        let mut group = Self {
            now: ORIGIN + GRACE,
            nodes: (0..nodes)
                .map(|_| Node::start(ORIGIN, None).into())
                .collect(),
            writes: 0,
            disruptions: 0,
            covered_from: None,
            clients: Clients::default(),
            trail: Trail::default(),
        };
        (1..nodes).for_each(|replica| group.attach(replica, 0, Resync::Full, None));
        group.now = group.now + GRACE;
        group
    }

    pub fn allows(&self, disruption: Disruption) -> bool {
        match disruption {
            Disruption::Promote(node) => !self.nodes[node].is_primary,
            Disruption::Demote(node) => self.nodes[node].is_primary,
            Disruption::Restart(_) | Disruption::StepClock(_) => true,
            Disruption::Attach(replica, primary, resync) => {
                let (own, theirs) = (&self.nodes[replica].log, &self.nodes[primary].log);
                replica != primary
                    && self.nodes[primary].is_primary
                    && (resync == Resync::Full || theirs.starts_with(own))
            }
            Disruption::Close(node, connection) => connection < self.nodes[node].connections.len(),
        }
    }

    pub fn take(&mut self, step: Step, flaw: Option<Flaw>) {
        let before = self.nodes.clone();
        match step {
            Step::Tick | Step::TickAndHear => self.tick(step == Step::TickAndHear, flaw),
            Step::TurnOn(node) => self.turn_on(node, flaw),
            Step::Write(node) => self.write(node, flaw),
            Step::Deliver(node, connection) => self.deliver(node, connection, flaw),
            Step::Ack(node, connection) => {
                let connection = &mut self.node(node).connections[connection];
                connection.acked = connection.applied;
            }
            Step::Disrupt(disruption) => self.disrupt(disruption, flaw),
        }
        let now = self.now;
        for (node, before) in before.iter().enumerate() {
            if !Arc::ptr_eq(&self.nodes[node], before) {
                for lease in self.node(node).before_sleep(now, flaw) {
                    self.reply(node, lease);
                }
            }
        }
    }

    fn node(&mut self, node: usize) -> &mut Node {
        Arc::make_mut(&mut self.nodes[node])
    }

    fn tick(&mut self, hears_sleepers: bool, flaw: Option<Flaw>) {
        let now = self.now + TICK;
        self.now = now;
        (0..self.nodes.len())
            .for_each(|node| self.node(node).begin_tick(now, hears_sleepers, flaw));
    }

    fn turn_on(&mut self, node: usize, flaw: Option<Flaw>) {
        let nodes = self.nodes.len();
        self.node(node).turn_on(nodes, flaw);
        if self.nodes.iter().all(|node| node.quorum().is_on()) {
            self.covered_from.get_or_insert(self.writes);
        }
    }

    fn write(&mut self, node: usize, flaw: Option<Flaw>) {
        let (from, serial) = (self.now, self.writes);
        self.writes += 1;
        let holder = self.nodes[node].holder(from);
        let token = match (holder, flaw) {
            (Some(holder), _) => holder.token,
            (None, Some(Flaw::CountedTokens)) => {
                let last = self.nodes[node].last_write();
                last.map_or(0, |lease| lease.token + 1)
            }
            // Clocks that agree put tokens in the order of their grants.
            (None, _) => serial,
        };
        let lease = Lease {
            token,
            owner: holder.map_or(serial, |holder| holder.owner),
            from,
            serial,
        };
        self.node(node).write(lease, flaw);
        if let (None, Some(Flaw::UnconfirmedGrants)) | (Some(_), Some(Flaw::UnconfirmedRenewals)) =
            (holder, flaw)
        {
            self.reply(node, lease);
        }
    }

    fn reply(&mut self, node: usize, lease: Lease) {
        if self.covered_from.is_none_or(|first| lease.serial < first) {
            return;
        }
        let trail = &mut self.trail;
        let is_renewal = self
            .clients
            .newest
            .is_some_and(|it| it.owner == lease.owner);
        trail.kept_lock |= trail.granted_by.replace(node) != Some(node) && is_renewal;
        if let Some((_, at)) = trail.promoted.filter(|&(promoted, _)| promoted == node) {
            trail.took_shortcut |= self.now < at + GRACE;
            trail.took_slow_path |= !trail.had_partial_resync;
        }
        self.clients.hear(lease, self.now);
    }

    fn deliver(&mut self, primary: usize, connection: usize, flaw: Option<Flaw>) {
        let (now, sender) = (self.now, self.nodes[primary].clone());
        let replica = self.node(sender.connections[connection].replica);
        let is_awake = replica.follow(&sender.log, now, flaw);
        let received = replica.log.len();
        let connection = &mut self.node(primary).connections[connection];
        if is_awake {
            connection.applied = received;
        } else {
            connection.applied = received - 1;
            connection.peer = Peer::Asleep;
        }
    }

    fn disrupt(&mut self, disruption: Disruption, flaw: Option<Flaw>) {
        let now = self.now;
        self.disruptions += 1;
        match disruption {
            Disruption::Promote(node) => {
                self.leave_primary(node);
                self.node(node).set_role(true, now, flaw);
                self.trail.promoted = Some((node, now));
            }
            Disruption::Demote(node) => self.node(node).set_role(false, now, flaw),
            Disruption::Restart(node) => {
                self.leave_primary(node);
                let was_on = self.nodes[node].quorum().is_on();
                *self.node(node) = Node::start(now, flaw);
                if was_on {
                    self.turn_on(node, flaw);
                }
            }
            Disruption::StepClock(node) => self.node(node).step_clock(now, flaw),
            Disruption::Attach(replica, primary, resync) => {
                self.attach(replica, primary, resync, flaw);
            }
            Disruption::Close(node, connection) => self.node(node).close(connection, now, flaw),
        }
    }

    fn attach(&mut self, replica: usize, primary: usize, resync: Resync, flaw: Option<Flaw>) {
        let now = self.now;
        self.leave_primary(replica);
        self.node(replica).set_role(false, now, flaw);
        if resync == Resync::Partial {
            self.trail.had_partial_resync = true;
        } else {
            let log = self.nodes[primary].log.clone();
            self.node(replica).load(log, now, flaw);
        }
        let applied = self.nodes[replica].log.len();
        self.node(primary).accept(replica, applied, now, flaw);
        if resync == Resync::Full && flaw == Some(Flaw::VouchInSnapshot) {
            self.node(primary).before_sleep(now, flaw);
            self.node(replica).log = self.nodes[primary].log.clone();
        }
    }

    fn leave_primary(&mut self, replica: usize) {
        for node in 0..self.nodes.len() {
            for index in 0..self.nodes[node].connections.len() {
                if self.nodes[node].connections[index].replica == replica {
                    self.node(node).connections[index].peer = Peer::Gone;
                }
            }
        }
    }
}
