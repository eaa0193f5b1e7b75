//! One server: its data, its replicas' connections, and its calls to the state machine.

use holdfast_core::quorum::{
    Address, Event, Message, Offset, Quorum, Replica, Settings, Shut, Stream, Verdict,
};
use holdfast_core::{Millis, Monotonic};

use crate::flaw::Flaw;
use crate::time::{GRACE, LEASE, TIMEOUT, a_grace_before};

/// A grant, or its re-entry or renewal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lease {
    pub token: u8,
    /// Each grant goes to a new owner.
    pub owner: u8,
    pub from: Monotonic,
    /// Tells it from every other write, and so one history from another.
    pub serial: u8,
}

impl Lease {
    pub fn runs_at(&self, now: Monotonic) -> bool {
        now < self.from + LEASE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    Write(Lease),
    Vouch(Millis),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Peer {
    Listening,
    /// In a vouch, until the next tick.
    Asleep,
    /// The connection is half open. An acknowledgement may still be on its way.
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Connection {
    pub replica: usize,
    pub peer: Peer,
    /// How much of the log the replica has run.
    pub applied: usize,
    /// How much of that the primary has heard of.
    pub acked: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub is_primary: bool,
    /// The replication stream from its beginning, which is also the data.
    pub log: Vec<Entry>,
    /// The write whose lease a step of this node's clock ended.
    cut_short: Option<u8>,
    /// Oldest first.
    pub connections: Vec<Connection>,
    /// The writes that await a verdict, oldest first.
    held: Vec<Lease>,
    quorum: Quorum,
}

impl Node {
    /// An empty primary, with the mode off.
    pub fn start(now: Monotonic, flaw: Option<Flaw>) -> Self {
        let since = match flaw {
            Some(Flaw::StartIsClean) => a_grace_before(now),
            _ => now,
        };
        Self {
            is_primary: true,
            log: Vec::new(),
            cut_short: None,
            connections: Vec::new(),
            held: Vec::new(),
            quorum: Quorum::new(since),
        }
    }

    pub fn quorum(&self) -> &Quorum {
        &self.quorum
    }

    pub fn holds_replies(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn turn_on(&mut self, nodes: usize, flaw: Option<Flaw>) {
        let cut = match flaw {
            Some(Flaw::GraceWithoutTimeout) => TIMEOUT.0,
            _ => 0,
        };
        let (lease, grace) = (Millis(LEASE.0 - cut), Millis(GRACE.0 - cut));
        let settings = Settings::new(nodes, TIMEOUT, lease, grace);
        self.quorum.configure(settings.expect("they are valid"));
    }

    pub fn last_write(&self) -> Option<Lease> {
        self.log.iter().rev().find_map(|entry| match entry {
            Entry::Write(lease) => Some(*lease),
            Entry::Vouch(_) => None,
        })
    }

    pub fn holder(&self, now: Monotonic) -> Option<Lease> {
        let is_live = |lease: &Lease| lease.runs_at(now) && self.cut_short != Some(lease.serial);
        self.last_write().filter(is_live)
    }

    pub fn may_write(&self, now: Monotonic, flaw: Option<Flaw>) -> bool {
        self.is_primary
            && match self.quorum.gate(now) {
                Ok(()) => true,
                Err(Shut::Unconfirmed) => flaw == Some(Flaw::OverdueIgnored),
                Err(_) => flaw == Some(Flaw::LackIgnored),
            }
    }

    pub fn write(&mut self, lease: Lease, flaw: Option<Flaw>) {
        if self.quorum.is_on() {
            self.quorum.wrote(lease.from);
            self.held.push(lease);
        }
        if flaw == Some(Flaw::EarlyOffset) {
            self.poll(lease.from, false, flaw);
        }
        self.log.push(Entry::Write(lease));
    }

    pub fn set_role(&mut self, is_primary: bool, now: Monotonic, flaw: Option<Flaw>) {
        if self.is_primary == is_primary {
            return;
        }
        self.is_primary = is_primary;
        if flaw == Some(Flaw::RoleChangeKeepsAge) {
            let settings = self.quorum.settings();
            self.quorum.configure(Settings::default());
            self.quorum.configure(settings);
        } else {
            self.quorum.handle(now, Event::RoleChanged);
        }
        self.connections
            .iter_mut()
            .for_each(|connection| connection.peer = Peer::Gone);
    }

    /// A full resync, before which a server closes its own replicas' connections.
    pub fn load(&mut self, log: Vec<Entry>, now: Monotonic, flaw: Option<Flaw>) {
        while !self.connections.is_empty() {
            self.close(0, now, flaw);
        }
        self.log = log;
        if flaw != Some(Flaw::LoadIsClean) {
            self.quorum.handle(now, Event::DataReplaced);
        }
    }

    /// The clock steps past every deadline, and is put right at once.
    pub fn step_clock(&mut self, now: Monotonic, flaw: Option<Flaw>) {
        self.cut_short = self.last_write().map(|lease| lease.serial);
        if flaw != Some(Flaw::StepUnnoticed) {
            self.quorum.handle(now, Event::ClockSteppedForward);
        }
    }

    pub fn accept(&mut self, replica: usize, applied: usize, now: Monotonic, flaw: Option<Flaw>) {
        self.connections.push(Connection {
            replica,
            peer: Peer::Listening,
            applied,
            acked: 0,
        });
        let since = match flaw {
            Some(Flaw::YoungLinksCount) => a_grace_before(now),
            _ => now,
        };
        let replicas = self.role(flaw);
        let event = match flaw {
            Some(Flaw::ReconnectKeepsAge) => Event::LinksChanged(replicas),
            _ => Event::LinkOpened(replicas),
        };
        self.quorum.handle(since, event);
    }

    pub fn close(&mut self, connection: usize, now: Monotonic, flaw: Option<Flaw>) {
        self.connections.remove(connection);
        let replicas = self.role(flaw);
        self.quorum.handle(now, Event::LinksChanged(replicas));
    }

    /// Runs a primary's log from where this one ends. False if it stops to sleep on a vouch.
    pub fn follow(&mut self, log: &[Entry], now: Monotonic, flaw: Option<Flaw>) -> bool {
        for &entry in &log[self.log.len()..] {
            self.log.push(entry);
            if let Entry::Vouch(grace) = entry
                && !self.quorum.is_clean(now, grace)
                && flaw != Some(Flaw::AnyReplicaVouches)
            {
                return false;
            }
        }
        true
    }

    /// Wakes the replicas that slept on a vouch, whose answers are heard now or lost. The vouches
    /// then leave the log, which saves states and only allows more partial resyncs.
    pub fn begin_tick(&mut self, now: Monotonic, hears_sleepers: bool, flaw: Option<Flaw>) {
        for connection in &mut self.connections {
            if connection.peer == Peer::Asleep {
                connection.peer = Peer::Listening;
                connection.applied += 1;
                if hears_sleepers {
                    connection.acked = connection.applied;
                }
            }
        }
        if self.is_primary {
            self.poll(now, false, flaw);
        }
        let is_write = |entry: &Entry| matches!(entry, Entry::Write(_));
        let writes_in = |entries| {
            self.log
                .iter()
                .take(entries)
                .filter(|it| is_write(it))
                .count()
        };
        for connection in &mut self.connections {
            connection.applied = writes_in(connection.applied);
            connection.acked = writes_in(connection.acked);
        }
        self.log.retain(is_write);
    }

    /// The hook before the event loop sleeps. Returns the writes whose replies go out.
    pub fn before_sleep(&mut self, now: Monotonic, flaw: Option<Flaw>) -> Vec<Lease> {
        if !self.quorum.wants_poll(now) {
            // Nothing awaits these acknowledgements, so their order makes no difference.
            for connection in &mut self.connections {
                connection.acked = connection.applied;
            }
        }
        while self.is_primary && self.poll(now, true, flaw) {}
        let mut confirmed = Vec::new();
        while let Some((_, verdict)) = self.quorum.next_verdict() {
            let lease = self.held.remove(0);
            if verdict != Verdict::Unconfirmed {
                confirmed.push(lease);
            }
        }
        self.quorum.check_invariants();
        confirmed
    }

    /// True if it must be called again. GETACK is left out, since a replica may acknowledge unasked.
    fn poll(&mut self, now: Monotonic, may_send: bool, flaw: Option<Flaw>) -> bool {
        let stream = Stream {
            end: self.offset(self.log.len()),
            replicas: &self.role(flaw),
            may_send,
        };
        let Some(Message::Vouch(grace)) = self.quorum.poll(now, stream) else {
            return false;
        };
        self.log.push(Entry::Vouch(grace));
        true
    }

    /// A write's offset does not depend on the vouches before it, so those can be forgotten.
    fn offset(&self, entries: usize) -> Offset {
        let after = |offset: u64, entry: &Entry| match entry {
            Entry::Write(_) => (offset / 100 + 1) * 100,
            Entry::Vouch(_) => offset + 1,
        };
        Offset(self.log[..entries].iter().fold(0, after))
    }

    fn role(&self, flaw: Option<Flaw>) -> Vec<Replica> {
        let mut replicas = Vec::new();
        for (index, connection) in self.connections.iter().enumerate() {
            let port = match flaw {
                Some(Flaw::ConnectionsCount) => index,
                _ => 0,
            };
            let address = Address::new(&[connection.replica as u8], port as u16);
            if flaw == Some(Flaw::ReconnectKeepsAge) {
                replicas.retain(|earlier: &Replica| earlier.address != address);
            }
            let acked = self.offset(connection.acked);
            replicas.push(Replica { address, acked });
        }
        replicas
    }
}
