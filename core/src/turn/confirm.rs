//! Journalling what a turn has changed, and holding a reply until the group has confirmed it.

use super::context::Turn;
use crate::error::Error;
use crate::group::{Receipt, Shut};
use crate::host::Host;
use crate::journal::Record;
use crate::outcome::{Answer, Response};
use crate::rule::Rule;
use crate::state::{Held, Trust, Walk};
use crate::units::ClientId;

impl<H: Host> Turn<'_, H> {
    /// Returns true if the request is to be made again later. `client` is `None` in a script.
    #[inline]
    pub(super) fn must_wait(&mut self, client: Option<ClientId>) -> Result<bool, Error> {
        if self.engine.trust.readiness().is_ok() {
            return Ok(false);
        }
        if client.is_some() && self.host.may_put_off() {
            return Ok(true);
        }
        let trust = self.engine.trust.keyspace().map_err(Shut::clone);
        self.counted(trust.map(|()| false).map_err(Error::from))
    }

    /// For a reader of the journal. Only a primary that has recovered has all of it.
    pub fn bring_journal_up_to_date(&mut self) -> Result<(), Error> {
        let trust = self.engine.trust.keyspace().map_err(Shut::clone);
        self.seal();
        self.counted(trust.map_err(Error::from))
    }

    #[inline]
    pub(super) fn counted<T>(&mut self, result: Result<T, Error>) -> Result<T, Error> {
        result.inspect_err(|error| self.engine.stats.count(error))
    }

    /// A grant or a renewal is of no use until it is confirmed.
    #[inline]
    pub(super) fn require_holdable(&self, client: Option<ClientId>) -> Result<(), Error> {
        if self.engine.trust.is_alone() || self.holdable(client).is_some() {
            return Ok(());
        }
        Err(Error::CannotHoldReply)
    }

    fn holdable(&self, client: Option<ClientId>) -> Option<ClientId> {
        client.filter(|_| self.host.may_block())
    }

    /// The response to a command that has just changed a lock.
    #[inline]
    pub(super) fn respond(
        &mut self,
        client: Option<ClientId>,
        answer: Answer,
    ) -> Result<Response, Error> {
        let seq = match self.seal() {
            Receipt::Confirmed => return Ok(Response::Now(answer)),
            Receipt::Pending(seq) | Receipt::NeedsSync(seq) => Some(seq),
            Receipt::Refused => None,
        };
        match (seq.zip(self.holdable(client)), answer) {
            (Some((seq, client)), answer) => {
                self.await_confirmation(seq, client);
                Ok(Response::Held(answer))
            }
            (None, Answer::Granted(_) | Answer::TimeLeft(_)) => Err(Error::Unconfirmed),
            (None, answer) => Ok(Response::Now(answer)),
        }
    }

    /// The response to a command that has changed nothing. A later primary may know better, or a failover
    /// may undo what it saw, so an empty entry is confirmed first.
    pub(super) fn respond_idly(
        &mut self,
        client: Option<ClientId>,
        answer: Answer,
    ) -> Result<Response, Error> {
        self.gate()?;
        let may_be_stale = !self.engine.trust.is_alone() && Rule::ConfirmDenials.holds();
        if let Some(client) = self.holdable(client).filter(|_| may_be_stale) {
            self.engine.entry.add(&Record::Tick);
            match self.seal() {
                Receipt::Pending(seq) | Receipt::NeedsSync(seq) => {
                    self.engine.stats.notheld += u64::from(matches!(answer, Answer::NotHeld(_)));
                    self.await_confirmation(seq, client);
                    return Ok(Response::Held(answer));
                }
                Receipt::Refused => return Err(Error::Unconfirmed),
                Receipt::Confirmed => {}
            }
        }
        match answer {
            Answer::NotHeld(why) => Err(Error::NotHeld(why)),
            answer => Ok(Response::Now(answer)),
        }
    }

    /// The response to a client that has been waiting.
    pub(super) fn respond_to_waiter(&mut self, client: ClientId, answer: Answer) {
        match self.seal() {
            Receipt::Confirmed => self.host.wake(client, Ok(answer)),
            Receipt::Pending(seq) | Receipt::NeedsSync(seq) => {
                self.await_confirmation(seq, client);
                self.host.hold(client, answer);
            }
            Receipt::Refused => self.refuse(client, Error::Unconfirmed),
        }
    }

    fn await_confirmation(&mut self, seq: u64, client: ClientId) {
        let (since, due) = (self.monotonic, self.monotonic + self.host.policy().timeout);
        self.engine
            .held_replies
            .add(client, Held { seq, since, due });
        self.engine.may_have_changed = true;
    }

    pub(super) fn confirm_through(&mut self, confirmed: u64) {
        self.engine.trust.overdue.take_if(|seq| *seq <= confirmed);
        while let Some((held, client)) =
            (self.engine.held_replies).take_first_if(|held| held.seq <= confirmed)
        {
            let micros = self.monotonic.micros_since(held.since);
            self.engine.stats.confirmations.record(micros);
            self.host.confirm(client);
        }
    }

    /// Refuses the replies that have been held for too long, which shuts the gate.
    pub(super) fn give_up_on_overdue(&mut self) {
        let now = self.monotonic;
        while let Some((held, client)) =
            (self.engine.held_replies).take_first_if(|held| held.due <= now)
        {
            self.engine.trust.overdue = Some(held.seq);
            self.undo_undelivered(client);
            self.refuse(client, Error::Unconfirmed);
        }
        self.note_gate();
    }

    /// Nothing is undone: by the time that the keyspace is trusted again, another primary may have
    /// confirmed these grants.
    pub(super) fn lose_trust(&mut self, why: Shut) {
        while let Some((_, client)) = self.engine.held_replies.take_first_if(|_| true) {
            self.refuse(client, Error::Unconfirmed);
        }
        self.engine.trust = Trust::lost(why);
        self.engine.walk = Walk::default();
        self.engine.entry.clear();
        self.note_gate();
    }

    /// Tells the alarms whether the keys behind the gate can be served.
    pub(super) fn note_gate(&mut self) {
        let is_open = self.engine.trust.gate().is_ok();
        self.engine.alarms.note_gate(is_open);
        self.engine.may_have_changed = true;
    }
}
