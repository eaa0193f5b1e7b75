//! A primary in charge: it makes entries, sends them, confirms them, and keeps the list up to date.

mod orders;

use std::mem;
use std::sync::Arc;

use super::backlog::Backlog;
use super::common::Common;
use super::members::Members;
use super::message::Download;
use super::news::{Receipt, Standing};
use crate::journal::{Epoch, File, Frame, Head, Id, Lists, Position, Table, Voters};
use crate::rule::Rule;
use crate::shut::Shut;
use crate::units::{ClientId, ClockLead, Millis, Monotonic};

/// In a new group's first minute, a newcomer's locks are taken for ones that its primary has lost.
const HAND_OVER_WITHIN: Millis = Millis(60_000);
/// Followers that dial within this time share the epoch's first table.
const KEEP_TABLE_FOR: Millis = Millis(3_000);
const REVIEW_EVERY: Millis = Millis(50);
/// A group of a fixed size that has lacked a majority for this long may have to be founded anew.
const GIVE_UP_AFTER: Millis = Millis(1_000);

pub(super) struct Leader {
    group: Id,
    epoch: Epoch,
    clock: ClockLead,
    since: Monotonic,
    backlog: Backlog,
    confirmed: u64,
    /// The members that had that entry when it was confirmed. Empty until most have the epoch's table.
    confirmers: Vec<Id>,
    /// The entry that made the present lists, or 0 if they came with the table.
    lists_at: u64,
    pub members: Members,
    /// The list is as it should be, and every follower knows.
    pub is_settled: bool,
    reviewed_at: Monotonic,
    had_majority_at: Monotonic,
    takes_locks_until: Option<Monotonic>,
    handover: Option<(ClientId, Download)>,
    /// For the engine.
    pub adopted: Option<(Arc<Table>, ClockLead)>,
    pub handed_over: Option<Table>,
}

fn head_of<F: File>(common: &Common<F>) -> &Head {
    common.journal.head().expect("a leader has a table")
}

impl Leader {
    /// The journal must hold the epoch's table.
    pub fn new<F: File>(common: &mut Common<F>, has_founded: bool, now: Monotonic) -> Self {
        common.peers.forget_tables();
        let (head, clock) = (
            head_of(common),
            common.journal.meta.clock.unwrap_or_default(),
        );
        let takes_locks = has_founded && !common.facts.is_in_cluster;
        Self {
            group: head.group,
            epoch: head.position.epoch,
            clock,
            since: now,
            backlog: Backlog::default(),
            confirmed: 0,
            confirmers: Vec::new(),
            lists_at: 0,
            members: Members::new(now),
            is_settled: false,
            reviewed_at: Monotonic::AT_ONCE,
            had_majority_at: now,
            takes_locks_until: takes_locks.then(|| now + HAND_OVER_WITHIN),
            handover: None,
            adopted: common.journal.table().map(|table| (table.clone(), clock)),
            handed_over: None,
        }
    }

    #[inline]
    pub fn append<F: File>(
        &mut self,
        common: &mut Common<F>,
        entry: &Frame<'_>,
        now: Monotonic,
    ) -> Receipt {
        let head = head_of(common);
        let (seq, is_alone) = (head.position.seq + 1, head.lists.is_only(common.id()));
        let bytes = common.journal.append(entry, now);
        if is_alone && common.peers.by_client.is_empty() {
            self.backlog.skip_to(seq);
        } else {
            self.backlog.push(bytes);
        }
        if !is_alone || common.facts.settings.least() > 1 || common.journal.trouble().is_some() {
            Receipt::Pending(seq)
        } else if common.journal.safe_seq() == seq {
            Receipt::Confirmed
        } else {
            Receipt::NeedsSync(seq)
        }
    }

    pub fn standing<F: File>(&self, common: &Common<F>, now: Monotonic) -> Standing {
        let (lists, settings) = (&head_of(common).lists, common.facts.settings);
        let gate = common.journal_trouble().and_then(|()| {
            // A write that is made while a follower redials is confirmed a moment later.
            if self.reviewed_at > self.had_majority_at + settings.timeout() {
                return Err(common.too_few(self.group, lists, now));
            }
            // A large table takes the followers longer than a write may wait.
            if self.confirmers.is_empty() && self.reviewed_at > self.since + settings.timeout() {
                return Err(Shut::Unconfirmed);
            }
            self.young_for(common, now)
                .map_or(Ok(()), |left| Err(Shut::Young(left)))
        });
        Standing::Leading {
            is_alone: lists.is_only(common.id()) && settings.least() <= 1,
            gate,
            confirmed: self.confirmed,
        }
    }

    pub fn young_for<F: File>(&self, common: &Common<F>, now: Monotonic) -> Option<Millis> {
        (common.listens_for(now)).filter(|_| head_of(common).is_unused)
    }

    /// Returns false if the node must recover.
    pub fn poll<F: File>(&mut self, common: &mut Common<F>, now: Monotonic) -> bool {
        let (head, settings) = (head_of(common), common.facts.settings);
        if common.highest_promise(self.group) > self.epoch && Rule::RefuseOlderEpochs.holds()
            || settings.opts_out() && !head.lists.is_only(common.id())
        {
            return false;
        }
        if head.lists.next.is_some()
            | mem::take(&mut common.peers.have_changed)
            | (now >= self.reviewed_at + REVIEW_EVERY)
        {
            self.review_list(common, now);
        }
        if settings.fixed_size().is_some()
            && self.reviewed_at > self.had_majority_at + GIVE_UP_AFTER
        {
            return false;
        }
        self.confirm(common);
        self.take_handover(common, now);
        self.supply_tables(common, now);
        common.set_aof_has_all(common.facts.aof_has_all && common.is_alone());
        true
    }

    /// How far a member or a witness has the epoch, such that it would survive a power loss or show a gap.
    fn seq_of<F: File>(&self, common: &Common<F>, id: Id) -> Option<u64> {
        if id == common.id() {
            return Some(common.journal.safe_seq());
        }
        match common.peers.of_node(self.group, id) {
            Some(peer) => peer.seq_in(self.group, self.epoch),
            None => {
                let mut wards = common.witnessing.testimonies(self.group).map(|it| it.2);
                let (position, _) = wards.find(|ward| ward.voter == id)?.lists.as_ref()?;
                (position.epoch == self.epoch).then_some(position.seq)
            }
        }
    }

    fn confirm<F: File>(&mut self, common: &Common<F>) {
        let (head, least) = (head_of(common), common.facts.settings.least());
        let is_confirmed = |&seq: &u64| {
            let has_it = |id| self.seq_of(common, id) >= Some(seq);
            head.lists.have_most_members(least, has_it) || !Rule::ConfirmByMostMembers.holds()
        };
        let seqs = head
            .lists
            .members()
            .filter_map(|it| self.seq_of(common, it.id));
        let newer = seqs.filter(|&seq| {
            (seq > self.confirmed || self.confirmers.is_empty()) && seq <= head.position.seq
        });
        if let Some(seq) = newer.filter(is_confirmed).max() {
            let mut confirmers = mem::take(&mut self.confirmers);
            confirmers.clear();
            let members = head.lists.members().map(|it| it.id);
            confirmers.extend(members.filter(|&id| self.seq_of(common, id) >= Some(seq)));
            (self.confirmed, self.confirmers) = (seq, confirmers);
        }
    }

    fn review_list<F: File>(&mut self, common: &mut Common<F>, now: Monotonic) {
        self.reviewed_at = now;
        let (head, least) = (head_of(common), common.facts.settings.least());
        self.members.note_who_leaves(common, head, now);
        let is_present = |id| common.is_present(self.group, id, now);
        let knows_lists = |id| self.seq_of(common, id) >= Some(self.lists_at);
        let (Lists { current, next }, mut wanted) = (&head.lists, None);
        let change = match next {
            Some(next)
                if head.lists.have_most_voters(least, knows_lists)
                    && (next.has_most_members(least, knows_lists)
                        || !Rule::WaitForMostNewMembers.holds()) =>
            {
                Some(next.clone().into())
            }
            // An earlier primary may have finished its change unseen, so only this one's can be taken back.
            Some(next) => ((self.lists_at > 0 || !Rule::KeepInheritedChange.holds())
                && !next.has_most_members(least, is_present))
            .then(|| current.clone().into()),
            None => {
                let wanted = wanted.insert(self.members.wanted(common, head, now));
                let can_change = current.has_most_voters(least, is_present)
                    && wanted.has_most_members(least, is_present);
                (wanted != current && can_change).then(|| match Rule::ChangeListsJointly.holds() {
                    true => Lists {
                        current: current.clone(),
                        next: Some(wanted.clone()),
                    },
                    false => wanted.clone().into(),
                })
            }
        };
        let lacks_witness =
            (wanted.as_ref()).is_some_and(|it| matches!(it.voters, Voters::Only(_)));
        let candidate = self
            .members
            .candidate(common, now)
            .filter(|_| lacks_witness)
            .cloned();
        self.is_settled = wanted.as_ref() == Some(current)
            && candidate.is_none()
            && current.witness().is_none_or(|it| knows_lists(it.id))
            && (common.peers.present(now))
                .all(|it| it.seq_in(self.group, self.epoch) >= Some(self.lists_at));
        if head.lists.have_most_members(least, is_present) {
            self.had_majority_at = now;
        }

        if let Some(lists) = change {
            common.set_aof_has_all(false);
            self.append(common, &Frame::Lists(lists), now);
            self.lists_at = head_of(common).position.seq;
            common.peers.have_changed = true;
        }
        let (epoch, seq) = (self.epoch, self.lists_at);
        let lists = &common.journal.head().expect("a leader has a table").lists;
        for witness in lists.witnesses().map(|it| &it.name).chain(&candidate) {
            let lists = Some((Position { epoch, seq }, lists));
            (common.witnessing).ask(witness, (self.group, epoch), lists, now);
        }
    }
}
