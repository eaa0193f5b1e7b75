//! The calls that carry messages: on a primary, on the cluster bus, and on a replica.

use super::{Node, Role};
use crate::error::Error;
use crate::format::FormatError;
use crate::group::common::Common;
use crate::group::follower::{Follower, Next};
use crate::group::message::{Order, Report};
use crate::group::peers::HEARTBEAT;
use crate::journal::{File, Name, seal, unseal};
use crate::units::{ClientId, Monotonic};

impl<F: File> Node<F> {
    pub fn hear(&mut self, client: ClientId, report: &[u8], now: Monotonic) -> Result<(), Error> {
        let report: Report = unseal(report).map_err(Error::BadMessage)?;
        if !matches!(self.role, Role::Follower(..)) && !self.common.facts.settings.opts_out() {
            self.common.peers.hear(client, report, now);
        }
        Ok(())
    }

    /// A connection has closed. Returns whether it was a follower's.
    pub fn hang_up(&mut self, client: ClientId) -> bool {
        self.common.peers.close(client)
    }

    pub fn has_order_for(&self, client: ClientId, now: Monotonic) -> bool {
        let Some(peer) = self.common.peers.by_client.get(&client) else {
            return true;
        };
        // A busy follower paces its own calls, and must be free to report as soon as it is ready.
        peer.is_busy
            || now >= peer.heard_at + HEARTBEAT
            || match &self.role {
                Role::Leading(leader) => leader.has_order_for(&self.common, client, now),
                Role::Recovering(it) => it.order_for(&self.common, client, peer).is_some(),
                _ => false,
            }
    }

    pub fn order_for(&mut self, client: ClientId, now: Monotonic) -> Vec<u8> {
        let common = &mut self.common;
        let peer = common.peers.by_client.get(&client).filter(|it| !it.is_busy);
        let order = match (&self.role, peer) {
            (Role::Follower(_, host, port), _) => Some(Order::Upstream(host.clone(), *port)),
            _ if common.facts.settings.opts_out() => Some(Order::Alone),
            (Role::Leading(leader), Some(_)) => Some(leader.order_for(common, client, now)),
            (Role::Recovering(recovery), Some(peer)) => recovery.order_for(common, client, peer),
            _ => None,
        };
        self.note_answered(client, now);
        seal(&order.unwrap_or(Order::Wait(self.common.group())))
    }

    /// Also for a call that the server has ended with an error of its own.
    pub fn note_answered(&mut self, client: ClientId, now: Monotonic) {
        if let Some(peer) = self.common.peers.by_client.get_mut(&client) {
            peer.answered_at = Some(now);
        }
    }

    pub fn hear_bus(
        &mut self,
        sender: Name,
        bytes: &[u8],
        now: Monotonic,
    ) -> Result<(), FormatError> {
        let (message, common) = (unseal(bytes)?, &mut self.common);
        if !matches!(self.role, Role::Closed) {
            let fresh_id = common.fresh_id();
            (common.witnessing).hear(&mut common.journal, (sender, message), fresh_id, now);
            common.peers.have_changed = true;
        }
        Ok(())
    }

    pub fn take_bus_messages(&mut self) -> Vec<(Name, Vec<u8>)> {
        self.common.witnessing.take_outgoing(&self.common.journal)
    }

    /// Does nothing unless it follows.
    fn as_follower<T>(
        &mut self,
        work: impl FnOnce(&mut Follower, &mut Common<F>) -> T,
    ) -> Option<T> {
        match &mut self.role {
            Role::Follower(follower, ..) => Some(work(follower, &mut self.common)),
            _ => None,
        }
    }

    /// Redis's own link to the primary has come up. The host then syncs.
    pub fn note_link_up(&mut self) {
        self.as_follower(Follower::link_up);
    }

    /// The primary does not know `LOCK.FOLLOW`.
    pub fn note_primary_has_no_journal(&mut self) {
        self.as_follower(Follower::note_no_journal);
    }

    /// The primary knows that command, and does not let this node use it.
    pub fn note_denied(&mut self) {
        self.as_follower(Follower::note_denied);
    }

    /// The keyspace has had a lock from the primary.
    pub fn note_lock_applied(&mut self) {
        self.as_follower(Follower::note_lock_applied);
    }

    /// Comes before each new connection.
    pub fn redial(&mut self) {
        self.as_follower(Follower::redial);
    }

    /// While this is set, its reports ask the group to do without it.
    pub fn set_leaving(&mut self, is_leaving: bool) {
        self.as_follower(|it, _| (it.is_leaving, it.has_left) = (is_leaving, true));
    }

    /// Whether it has followed a primary, and not left yet.
    pub fn is_to_leave(&mut self) -> bool {
        self.as_follower(|follower, _| !follower.has_left) == Some(true)
    }

    /// If not, the host waits a little for its jobs, and then reports all the same.
    pub fn is_ready_to_report(&self) -> bool {
        !matches!(&self.role, Role::Follower(it, ..) if !it.is_ready(&self.common))
    }

    /// `None` unless it follows.
    pub fn report(&mut self, now: Monotonic) -> Option<Vec<u8>> {
        self.as_follower(|follower, common| seal(&follower.report(common, now)))
    }

    pub fn obey(&mut self, order: &[u8], now: Monotonic) -> Result<Next, FormatError> {
        let order = unseal(order)?;
        let next = self.as_follower(|follower, common| follower.obey(common, order, now));
        next.unwrap_or(Ok(Next::HangUp))
    }
}
