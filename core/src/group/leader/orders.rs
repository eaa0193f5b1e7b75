//! What a leader tells each follower next.

use super::{KEEP_TABLE_FOR, Leader, head_of};
use crate::group::common::Common;
use crate::group::message::{Download, Order, Piece};
use crate::group::peers::Peer;
use crate::group::recovery::is_to_promise;
use crate::journal::{Bound, File, Id, Position};
use crate::rule::Rule;
use crate::units::{ClientId, Millis, Monotonic};

/// A follower that the last confirmation did not need gets its entries in batches, this far apart. That
/// saves a busy primary a round trip for each entry. If a needed one stalls, it costs this much, once.
const BATCH_FOR: Millis = Millis(3);

/// What a follower is to be sent next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Nothing,
    Upload,
    Promise,
    Farewell,
    Piece,
    Entries { after: u64 },
}

impl Leader {
    fn has_locks_to_hand_over(&self, peer: &Peer, now: Monotonic) -> bool {
        let head = peer.state.as_ref().and_then(|state| state.head.as_ref());
        head.is_some_and(|head| head.group != self.group && !head.is_unused)
            && self.takes_locks_until.is_some_and(|until| now < until)
            && !peer.has_handed_over
    }

    pub(super) fn take_handover<F: File>(&mut self, common: &mut Common<F>, now: Monotonic) {
        let peers = &mut common.peers.by_client;
        let is_due = |peer: &Peer| peer.is_present(now) && self.has_locks_to_hand_over(peer, now);
        let mut due = peers
            .iter()
            .filter(|(_, peer)| is_due(peer))
            .map(|it| *it.0);
        let Some(client) = due.next() else {
            self.handover = None;
            return;
        };
        self.handover.take_if(|(other, _)| *other != client);
        let (_, download) = self.handover.get_or_insert((client, Download::default()));
        let peer = peers.get_mut(&client).expect("it was just found");
        if let Some(table) = peer.upload.take().and_then(|piece| download.add(piece)) {
            (self.handed_over, self.handover, peer.has_handed_over) = (Some(table), None, true);
        }
    }

    /// Starts sending a table to each follower that entries cannot bring up to date.
    pub(super) fn supply_tables<F: File>(&mut self, common: &mut Common<F>, now: Monotonic) {
        let (seq, is_alone) = (head_of(common).position.seq, common.is_alone());
        let table = common.journal.table();
        let table = table.filter(|it| self.backlog.continues(it.head.position.seq));
        let is_awaited = now < self.since + KEEP_TABLE_FOR && !is_alone;
        let mut needed_after = table.map_or(seq, |it| it.head.position.seq);
        let mut lacks_table = false;
        for peer in common.peers.by_client.values_mut() {
            let Some(state) = peer
                .state_in(self.group)
                .filter(|it| it.promise == self.epoch)
            else {
                continue;
            };
            let at = peer.seq_in(self.group, self.epoch);
            if state.gap == Bound::NONE && at.is_some_and(|at| self.backlog.continues(at)) {
                (peer.needs_table, peer.sending) = (None, None);
            } else if peer.answered_at.is_none() && !peer.is_busy {
                // One that has had the last piece and still lacks the table has failed to store it.
                peer.sending.take_if(|(_, offset)| offset.is_none());
                // An older table would take back what it has acknowledged, and wipe out its gap.
                let least = at
                    .filter(|_| Rule::SendNoOlderTable.holds())
                    .map_or(0, |_| seq);
                if peer.sending.is_none() {
                    let least = *peer.needs_table.get_or_insert(least);
                    let table = table.filter(|it| it.head.position.seq >= least);
                    peer.sending = table.map(|table| (table.clone(), Some(0)));
                    peer.needs_table.take_if(|_| table.is_some());
                }
            }
            if peer.is_present(now) {
                lacks_table |= peer.needs_table.is_some();
                let of_table = peer.sending.as_ref().map(|it| it.0.head.position.seq);
                let needs = of_table.or(peer.needs_table).or(at);
                needed_after = needed_after.min(needs.unwrap_or(seq));
            }
        }
        if lacks_table || !is_awaited || table.is_none() {
            common.journal.drop_table(lacks_table);
        }
        self.backlog.trim(needed_after, common.facts.piece_bytes);
    }

    fn step_for<F: File>(&self, common: &Common<F>, client: ClientId, now: Monotonic) -> Step {
        let peer = &common.peers.by_client[&client];
        let Some(state) = peer.state_in(self.group) else {
            let is_open = self.young_for(common, now).is_none();
            return match &self.handover {
                _ if peer.is_leaving => Step::Farewell,
                Some((source, _)) if *source == client => Step::Upload,
                _ if is_open && !self.has_locks_to_hand_over(peer, now) => Step::Promise,
                _ => Step::Nothing,
            };
        };
        let at = peer.seq_in(self.group, self.epoch);
        if peer.is_leaving && self.can_do_without(common, state.node, at, now) {
            Step::Farewell
        } else if is_to_promise(state, self.epoch) {
            Step::Promise
        } else if matches!(peer.sending, Some((_, Some(_)))) {
            Step::Piece
        } else {
            let at = at.filter(|&at| state.gap == Bound::NONE && self.backlog.continues(at));
            at.map_or(Step::Nothing, |after| Step::Entries { after })
        }
    }

    fn can_do_without<F: File>(
        &self,
        common: &Common<F>,
        node: Id,
        at: Option<u64>,
        now: Monotonic,
    ) -> bool {
        let (lists, settings) = (&head_of(common).lists, common.facts.settings);
        let stays = |id| common.is_present(self.group, id, now) && !self.members.has_left(id);
        let is_member = lists.iter().any(|list| list.has(node));
        // It should know that it is out, and the others that it is.
        let is_known =
            common.journal.safe_seq() >= self.lists_at && at.is_none_or(|at| at >= self.lists_at);
        is_known && !is_member
            || is_known && lists.next.is_none() && lists.have_most_members(0, stays)
            || settings.fixed_size().is_some()
    }

    pub fn has_order_for<F: File>(
        &self,
        common: &Common<F>,
        client: ClientId,
        now: Monotonic,
    ) -> bool {
        match self.step_for(common, client, now) {
            Step::Nothing => false,
            Step::Entries { after } => {
                after < head_of(common).position.seq
                    && self.batch_end(&common.peers.by_client[&client]) <= Some(now)
            }
            _ => true,
        }
    }

    /// `None` if it gets each entry at once.
    pub fn batch_end(&self, peer: &Peer) -> Option<Monotonic> {
        let state = peer.state_in(self.group)?;
        let is_spare = !self.confirmers.is_empty() && !self.confirmers.contains(&state.node);
        is_spare.then(|| peer.heard_at + BATCH_FOR)
    }

    pub fn order_for<F: File>(
        &self,
        common: &mut Common<F>,
        client: ClientId,
        now: Monotonic,
    ) -> Order {
        let (step, time, epoch) = (
            self.step_for(common, client, now),
            self.clock.at(now),
            self.epoch,
        );
        let peer = common.peers.by_client.get_mut(&client);
        match (
            step,
            peer.and_then(|peer| peer.sending.as_mut()),
            &self.handover,
        ) {
            (Step::Upload, _, Some((_, download))) => Order::Upload(download.offset()),
            (Step::Promise, ..) => Order::Promise(self.group, epoch),
            (Step::Farewell, ..) => Order::Farewell,
            (Step::Piece, Some((table, offset)), _) => {
                let piece = Piece::of(table, offset.unwrap_or(0), common.facts.piece_bytes);
                *offset = piece.next_offset();
                Order::Table(time, piece)
            }
            (Step::Entries { after: seq }, ..) => Order::Entries {
                time,
                after: Position { epoch, seq },
                frames: self.backlog.frames_after(seq, common.facts.piece_bytes),
            },
            _ => Order::Wait(Some(self.group)),
        }
    }
}
