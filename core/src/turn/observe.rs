//! OBSERVE: who has held a lock longest, and waiting for that to change.

use super::context::Turn;
use crate::error::Error;
use crate::group::Shut;
use crate::host::{Access, Host, ReadKey};
use crate::lock::Lock;
use crate::name::KeyRef;
use crate::outcome::{Answer, Leader, Outcome, Response};
use crate::state::KeyId;
use crate::syntax::Observe;
use crate::units::{ClientId, Millis, Token};

impl<H: Host> Turn<'_, H> {
    /// `client` is `None` in a script.
    pub fn observe(
        &mut self,
        name: KeyRef<'_>,
        Observe { wait, seen }: Observe,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        if self.must_wait(client)? {
            return Ok(Response::PutOff);
        }
        let (key, tracked) = (self.peek(name)?, self.engine.keys.find(name));
        let leader = self.leader(tracked, key.lock());
        let token = token_of(leader.as_ref());
        let blocks = wait > Millis(0) && seen.is_none_or(|seen| seen == token);
        let Some(client) = client.filter(|_| blocks && self.host.may_block()) else {
            return Ok(Response::Now(Answer::Observed(leader)));
        };
        let (id, until) = (self.engine.keys.track(name), self.monotonic + wait);
        self.engine.observers.add(client, id, token, until);
        match tracked {
            // What the engine last saw there must stand until a write has caught up with the key.
            Some(_) => self.set_alarms(id, key.lock()),
            None => self.schedule(id, key.lock()),
        }
        Ok(Response::Waiting)
    }

    fn leader(&self, key: Option<KeyId>, lock: Option<&Lock>) -> Option<Leader> {
        let oldest = self.live(key, lock?.active()).next()?;
        Some(Leader {
            token: oldest.grant.token,
            owner: oldest.owner.into(),
            ttl: self.time_left(oldest.grant.deadline),
        })
    }

    /// Wakes those of the key's observers for whom its state is news.
    pub(super) fn tell_observers(&mut self, key: KeyId, lock: Option<&Lock>) {
        if self.engine.observers.first_at(key).is_some() {
            let leader = self.leader(Some(key), lock);
            self.wake_observers(key, &Ok(Answer::Observed(leader)));
        }
    }

    /// An error is news to them all. When the turn has done its share of work, a later one carries on.
    pub(super) fn wake_observers(&mut self, key: KeyId, outcome: &Outcome) {
        while let Some(client) = match outcome {
            Ok(Answer::Observed(leader)) => {
                (self.engine.observers).first_behind(key, token_of(leader.as_ref()))
            }
            _ => self.engine.observers.first_at(key),
        } {
            if self.work_left == 0 {
                return self.visit_soon(key);
            }
            self.remove_observer(client);
            self.host.wake(client, outcome.clone());
        }
    }

    pub(super) fn time_out_observer(&mut self, client: ClientId) {
        let key = self.remove_observer(client).ok_or(Error::Moved);
        let outcome = key.and_then(|key| self.observe_again(key));
        self.host.wake(client, outcome);
    }

    fn observe_again(&mut self, id: KeyId) -> Outcome {
        self.engine.trust.keyspace().map_err(Shut::clone)?;
        let name = self.engine.keys.name(id).clone();
        if self.host.access(name.as_ref()) == Access::Moved {
            return Err(Error::Moved);
        }
        let key = self.peek(name.as_ref())?;
        Ok(Answer::Observed(self.leader(Some(id), key.lock())))
    }

    /// Returns the client's key, unless it was no observer or had been sent away.
    pub(super) fn remove_observer(&mut self, client: ClientId) -> Option<KeyId> {
        self.spend(1);
        let key = self.engine.observers.remove(client)?;
        self.engine.untrack_if_unused(key);
        Some(key)
    }
}

fn token_of(leader: Option<&Leader>) -> Token {
    leader.map_or(Token(0), |leader| leader.token)
}
