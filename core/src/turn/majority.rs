//! Majority mode: holding a write's reply until [`Quorum`](crate::quorum::Quorum) has judged it.

use super::context::Turn;
use crate::error::Error;
use crate::host::Host;
use crate::outcome::{Answer, Response};
use crate::quorum::{Message, Stream, Verdict};
use crate::units::ClientId;

impl<H: Host> Turn<'_, H> {
    /// The client whose reply to a write must be held, which is none while the mode is off.
    #[inline]
    pub(super) fn client_to_hold(
        &self,
        client: Option<ClientId>,
    ) -> Result<Option<ClientId>, Error> {
        if !self.engine.quorum.is_on() {
            return Ok(None);
        }
        let client = client.filter(|_| self.host.may_block());
        client.map(Some).ok_or(Error::CannotHoldReply)
    }

    /// The response to a command that has just written a grant, a re-entry or a renewal.
    #[inline]
    pub(super) fn respond(&mut self, to_hold: Option<ClientId>, answer: Answer) -> Response {
        let Some(client) = to_hold else {
            return Response::Now(answer);
        };
        self.await_verdict(client);
        Response::Held(answer)
    }

    /// The same, for a client that has been waiting.
    pub(super) fn respond_to_waiter(&mut self, client: ClientId, answer: Answer) {
        if self.engine.quorum.is_on() {
            self.await_verdict(client);
            self.host.hold(client, answer);
        } else {
            self.host.wake(client, Ok(answer));
        }
    }

    fn await_verdict(&mut self, client: ClientId) {
        let now = self.monotonic();
        let write = self.engine.quorum.wrote(now);
        self.engine.held_replies.add(write, client);
    }

    /// Takes in what the replicas have acknowledged, and returns what to send them. It writes to no
    /// key, since such a write would not be in `stream`.
    pub fn poll(&mut self, stream: Stream<'_>) -> Option<Message> {
        let now = self.monotonic();
        let message = self.engine.quorum.poll(now, stream);
        self.act_on_verdicts();
        message
    }

    pub(super) fn act_on_verdicts(&mut self) {
        while let Some((write, verdict)) = self.engine.quorum.next_verdict() {
            match (self.engine.held_replies.take(write), verdict) {
                (None, _) => {}
                (Some(client), Verdict::Confirmed { after_us }) => {
                    self.engine.stats.confirmations.record(after_us);
                    self.host.confirm(client);
                }
                (Some(client), Verdict::Unconfirmed) => {
                    self.undo_undelivered(client);
                    self.refuse(client, Error::Unconfirmed);
                }
            }
        }
        // The gate may have opened for the keys behind it.
        _ = self.ask_gate();
    }
}
