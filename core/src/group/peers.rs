//! The followers that have dialled this primary, one for each connection.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::message::{Piece, Report, State};
use crate::journal::{Epoch, Id, Name, Table};
use crate::units::{ClientId, ClockLead, Millis, Monotonic};

/// A call that has nothing to be told is answered after this long, so that the follower calls again.
pub(super) const HEARTBEAT: Millis = Millis(250);
const SILENT_AFTER: Millis = Millis(1_000);

pub(super) struct Peer {
    pub name: Name,
    pub may_join: bool,
    pub is_leaving: bool,
    /// Its last report had no state, so `state` is an earlier one.
    pub is_busy: bool,
    pub state: Option<State>,
    pub upload: Option<Piece>,
    /// Of the clock that its deadlines are on, at least.
    pub clock: Option<ClockLead>,
    /// From the first report to the last, it has confirmed nothing for any other primary.
    pub since: Monotonic,
    pub heard_at: Monotonic,
    /// `None` while its call waits.
    pub answered_at: Option<Monotonic>,
    /// It needs a table that is at least this far into the epoch.
    pub needs_table: Option<u64>,
    /// The table that it is being sent, and the next piece's offset until it has had the last.
    pub sending: Option<(Arc<Table>, Option<u64>)>,
    pub has_handed_over: bool,
}

impl Peer {
    pub fn is_present(&self, now: Monotonic) -> bool {
        self.answered_at.is_none_or(|at| now < at + SILENT_AFTER)
    }

    pub fn state_in(&self, group: Id) -> Option<&State> {
        self.state.as_ref().filter(|it| it.group == Some(group))
    }

    /// How far its journal is into this epoch.
    pub fn seq_in(&self, group: Id, epoch: Epoch) -> Option<u64> {
        let position = self.state_in(group)?.head.as_ref()?.position;
        (position.epoch == epoch).then_some(position.seq)
    }
}

#[derive(Default)]
pub(super) struct Peers {
    pub by_client: BTreeMap<ClientId, Peer>,
    /// One has come or gone, or may now join or leave.
    pub have_changed: bool,
}

impl Peers {
    pub fn hear(&mut self, client: ClientId, report: Report, now: Monotonic) {
        let peer = self.by_client.entry(client).or_insert_with(|| Peer {
            name: report.name,
            may_join: false,
            is_leaving: false,
            is_busy: true,
            state: None,
            upload: None,
            clock: None,
            since: now,
            heard_at: now,
            answered_at: None,
            needs_table: None,
            sending: None,
            has_handed_over: false,
        });
        let summary = |peer: &Peer| {
            let state = peer.state.as_ref();
            let epoch = state.and_then(|it| Some(it.head.as_ref()?.position.epoch));
            (
                peer.may_join,
                peer.is_leaving,
                state.map(|it| it.node),
                epoch,
            )
        };
        let before = summary(peer);
        (peer.may_join, peer.is_leaving) = (report.may_join, report.is_leaving);
        (peer.heard_at, peer.answered_at) = (now, None);
        (peer.is_busy, peer.upload) = (report.state.is_none(), report.upload);
        if let Some(state) = report.state {
            peer.clock = state.time.map(|time| ClockLead::between(now, time));
            peer.state = Some(state);
        }
        let after = summary(peer);
        if after != before {
            self.have_changed = true;
            // A node's earlier connection can stay half open.
            let is_same_node = |it: &Peer| after.2.is_some() && summary(it).2 == after.2;
            (self.by_client).retain(|&other, it| other >= client || !is_same_node(it));
        }
    }

    pub fn close(&mut self, client: ClientId) -> bool {
        let was_there = self.by_client.remove(&client).is_some();
        self.have_changed |= was_there;
        was_there
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Peer> {
        self.by_client.values()
    }

    pub fn present(&self, now: Monotonic) -> impl Iterator<Item = &Peer> {
        self.all().filter(move |peer| peer.is_present(now))
    }

    /// Those that could join a new group. One that has only said that it is busy may be an old member.
    pub fn founders(&self, now: Monotonic) -> impl Iterator<Item = &Peer> {
        (self.present(now)).filter(|it| it.may_join && it.state.is_some())
    }

    /// The node's newest connection.
    pub fn of_node(&self, group: Id, node: Id) -> Option<&Peer> {
        (self.all()).rfind(|it| it.state_in(group).is_some_and(|state| state.node == node))
    }

    /// For a new epoch.
    pub fn forget_tables(&mut self) {
        for peer in self.by_client.values_mut() {
            (peer.needs_table, peer.sending) = (None, None);
        }
    }
}
