//! The second half of a recovery: fetching the journal that it chose, and making that the new epoch's
//! table.

use std::mem;

use super::common::Common;
use super::message::Download;
use super::peers::Peer;
use crate::journal::history::Moment;
use crate::journal::{Base, File, Head, Member, Position, Recipe};
use crate::rule::Rule;
use crate::units::{ClientId, ClockLead, Clocks, Monotonic, UnixMs};

/// Clocks that differ by less are taken to agree, so that most recoveries rewrite no key.
const LEAST_SHIFT_MS: i64 = 10;

pub(super) enum Source {
    Own,
    Follower(ClientId, Position, Download),
    Locks(Vec<u8>),
}

pub(super) enum Keyspace {
    Wanted,
    Asked(u64),
    /// Its locks, or none if they are not to be added.
    Got(Vec<u8>),
}

pub(super) struct Adoption {
    /// Its `grace_until` is on the source's clock.
    pub head: Head,
    pub source: Source,
    /// Where the source's journal ends, unless entries may have been lost after that.
    pub continues: Option<Moment>,
    /// Of the source's clock, if any node knows it.
    pub clock: Option<ClockLead>,
    pub keyspace: Keyspace,
    /// For a new group that needs several founders: it takes the followers that have waited since then, or any.
    pub invites: Option<Option<Monotonic>>,
    /// The least grace period that the table gets.
    pub grace_ends: Option<Monotonic>,
    pub is_written: bool,
}

pub(super) enum Progress {
    Waiting,
    Failed,
    Adopted,
}

impl Adoption {
    pub fn invites<F: File>(&self, common: &Common<F>, peer: &Peer) -> bool {
        let has_waited = |since| has_waited(common, peer, since);
        // A follower that joins gives up its table.
        !matches!(self.source, Source::Follower(..))
            && peer.may_join
            && self
                .invites
                .is_some_and(|since| since.is_none_or(has_waited))
    }

    pub fn poll<F: File>(&mut self, common: &mut Common<F>, now: Clocks) -> Progress {
        if self.is_written {
            let position = common.journal.head().map(|head| head.position);
            return match common.journal.is_settled() {
                false => Progress::Waiting,
                true if position == Some(self.head.position) => Progress::Adopted,
                true => Progress::Failed,
            };
        }
        if let Source::Follower(client, position, download) = &mut self.source {
            let peer = common.peers.by_client.get_mut(client);
            let Some(peer) = peer.filter(|peer| peer.is_present(now.monotonic)) else {
                return Progress::Failed;
            };
            match peer.upload.take().and_then(|piece| download.add(piece)) {
                None => return Progress::Waiting,
                Some(table) if table.head.position != *position => return Progress::Failed,
                Some(table) => self.source = Source::Locks(table.locks),
            }
        }
        let founders = 1 + common.peers.founders(now.monotonic).count();
        if self.invites.is_some() && founders < common.facts.settings.founders() {
            return Progress::Failed;
        }
        if matches!(self.keyspace, Keyspace::Got(_)) && self.has_founders(common) {
            self.write(common, now);
        }
        Progress::Waiting
    }

    /// Makes the list of a new group that needs several founders, once enough have joined it.
    fn has_founders<F: File>(&mut self, common: &Common<F>) -> bool {
        if self.invites.is_none() {
            return true;
        }
        let members = &mut self.head.lists.current.members;
        members.truncate(1);
        for peer in common.peers.all() {
            let state = peer.state_in(self.head.group);
            if let Some(state) = state.filter(|it| members.iter().all(|other| other.id != it.node))
            {
                let (id, name) = (state.node, peer.name.clone());
                members.push(Member { id, name });
                self.head.floor = self.head.floor.max(state.floor);
            }
        }
        members.len() >= common.facts.settings.founders()
    }

    fn write<F: File>(&mut self, common: &mut Common<F>, now: Clocks) {
        let shift = self.clock.map(|clock| (now.lead().0 - clock.0) / 1000);
        let is_needed = |shift: &i64| shift.abs() >= LEAST_SHIFT_MS && Rule::ShiftDeadlines.holds();
        let (shift, mut head) = (shift.filter(is_needed).unwrap_or(0), self.head.clone());
        let shifted = Some(head.grace_until.shifted(shift)).filter(|_| head.grace_until.0 > 0);
        let least = self.grace_ends.map(|at| now.lead().at(at).millis());
        let is_to_come = |&until: &UnixMs| until > now.wall.millis();
        head.grace_until = shifted.max(least).filter(is_to_come).unwrap_or_default();
        head.floor = (head.floor.max(common.facts.keyspace_floor)).max(common.journal.floor());
        let base = match mem::replace(&mut self.source, Source::Own) {
            Source::Locks(locks) => Base::Locks(locks),
            _ => Base::Own,
        };
        let added = match &mut self.keyspace {
            Keyspace::Got(locks) => mem::take(locks),
            _ => Vec::new(),
        };
        head.time = now.wall.millis();
        // Its founders must count as old members, if this node loses its disk.
        head.is_unused &= self.invites.is_none();
        common.journal.replace(Recipe {
            adopted_from: Some(self.continues.unwrap_or(Moment::before(&head))),
            head,
            base,
            shift,
            added,
            clock: Some(now.lead()),
        });
        self.is_written = true;
    }
}

/// Whether the follower has confirmed nothing, for anybody, for a whole grace period since then.
pub(super) fn has_waited<F: File>(common: &Common<F>, peer: &Peer, since: Monotonic) -> bool {
    peer.heard_at >= peer.since.max(since) + common.facts.settings.grace()
        || !Rule::WaitBeforeFounding.holds()
}
