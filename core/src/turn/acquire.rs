//! ACQUIRE and MACQUIRE: re-enter, grant, refuse or wait.

use smallvec::SmallVec;

use super::commit::{Identity, OpenKey};
use super::context::Turn;
use crate::error::{Busy, Error, NotHeld};
use crate::group::Receipt;
use crate::host::Host;
use crate::name::KeyRef;
use crate::outcome::{Answer, Response};
use crate::state::{Arrival, GrantId, HeldGrant, NewWait, WaitState};
use crate::syntax::Acquire;
use crate::units::{ClientId, Millis, Share};

impl<H: Host> Turn<'_, H> {
    /// `client` is `None` in a script.
    #[inline]
    pub fn acquire(
        &mut self,
        name: KeyRef<'_>,
        request: &Acquire<'_>,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        if self.must_wait(client)? {
            return Ok(Response::PutOff);
        }
        self.with_open(name, request.owner, |turn, key| {
            turn.serve_queue(key);
            turn.decide(&mut [key], request, client)
        })
        .inspect_err(|error| self.engine.stats.count(error))
    }

    /// The names must be distinct.
    pub fn acquire_all(
        &mut self,
        names: &[KeyRef<'_>],
        request: &Acquire<'_>,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        if self.must_wait(client)? {
            return Ok(Response::PutOff);
        }
        for &name in names {
            let id = self.engine.keys.find(name);
            if let Some(id) = id.filter(|&id| self.engine.queues.places().head(id).is_some()) {
                let mut key = self.open_tracked(id, request.owner)?;
                self.serve_queue(&mut key);
            }
        }
        let keys = names.iter().map(|&name| self.open(name, request.owner));
        let mut keys = keys.collect::<Result<Vec<_>, _>>()?;
        self.decide(&mut Vec::from_iter(&mut keys), request, client)
            .inspect_err(|error| self.engine.stats.count(error))
    }

    #[inline(always)]
    fn decide(
        &mut self,
        keys: &mut [&mut OpenKey<H::Key>],
        request: &Acquire<'_>,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        let Acquire { owner, terms, .. } = request;
        if terms.linger.is_some() && client.is_none() {
            return Err(Error::EphemeralInScript);
        }
        self.require_holdable(client)?;
        self.validate_lease(terms.lease, terms.clamp)?;
        if !self.engine.bars.is_empty() && self.is_barred(keys, owner) {
            return Err(Error::NotHeld(NotHeld::Barred));
        }
        let gate = self.gate();
        if terms.only_reenters() {
            gate.clone()?;
        }
        match self.validate(keys, owner, terms) {
            Err(Error::NotHeld(why)) => return self.respond_idly(client, Answer::NotHeld(why)),
            other => other?,
        }
        let place = if keys.iter().any(|key| key.id().is_some()) {
            self.matching_place(keys, owner, terms.share)?
        } else {
            None
        };

        let refusal = match gate {
            Ok(()) => (self.obstacle(keys, owner, terms.share, place)).map(Error::Busy),
            Err(shut) => Some(shut.into()),
        };
        if let Some(refusal) = refusal {
            let may_wait = terms.wait > Millis(0)
                && keys.iter().any(|key| key.grant_of(owner).is_none())
                && self.host.may_block();
            self.park(
                keys,
                request,
                place,
                client.filter(|_| may_wait).ok_or(refusal)?,
            );
            return Ok(Response::Waiting);
        }
        let floor_before = self.engine.floor();
        let grants = self.grant(keys, owner, terms, client, Millis(0));
        if let Some(kept) = place {
            self.end_place(kept, &WaitState::Joining);
        }
        if let Some(client) =
            client.filter(|_| self.seal() != Receipt::Confirmed && self.host.may_block())
        {
            self.await_delivery(keys, &grants, floor_before, client);
        }
        self.respond(client, Answer::Granted(grants))
    }

    #[inline(never)]
    fn is_barred(&self, keys: &[&mut OpenKey<H::Key>], owner: &[u8]) -> bool {
        let mut names = keys.iter().map(|key| key.identity.name(&self.engine.keys));
        names.any(|name| self.engine.bars.has(name, owner, self.monotonic))
    }

    /// The owner's place for these keys and this share, if it has one. A kept place that does not
    /// match ends.
    #[inline(never)]
    fn matching_place(
        &mut self,
        keys: &[&mut OpenKey<H::Key>],
        owner: &[u8],
        share: Share,
    ) -> Result<Option<Arrival>, Error> {
        let places = self.engine.queues.places();
        let lacking = || keys.iter().filter(|key| key.grant_of(owner).is_none());
        let found = lacking().filter_map(|key| places.of_owner(key.id()?, owner));
        let found = SmallVec::<[_; 1]>::from_iter(found);
        let Some(&first) = found.first() else {
            return Ok(None);
        };
        let place = |id| places.get(id).expect("it is listed");
        let same_keys = found.iter().all(|&other| other == first)
            && [lacking().count(), place(first).keys.len()] == [found.len(); 2];
        if same_keys && place(first).share == share {
            return Ok(Some(first));
        }
        if found.iter().any(|&other| place(other).has_wait()) {
            return Err(Error::WaitsDifferently);
        }
        for kept in found {
            self.fail_place(kept, &Error::WaitsDifferently);
        }
        Ok(None)
    }

    /// Why the keys that the owner lacks cannot all be granted now.
    #[inline(always)]
    fn obstacle(
        &mut self,
        keys: &[&mut OpenKey<H::Key>],
        owner: &[u8],
        share: Share,
        place: Option<Arrival>,
    ) -> Option<Busy> {
        for key in keys.iter().filter(|key| key.grant_of(owner).is_none()) {
            if let Some(left) = self.grace_left() {
                return Some(Busy::Grace(left));
            }
            if let Some(lock) = key.lock().filter(|lock| !lock.admits(share)) {
                let end = lock.last_deadline().unwrap_or(self.now);
                self.count_conflict(key.identity);
                return Some(Busy::Held(end.since(self.now)));
            }
            // A place that has a wait is granted only by `serve_queue`.
            let places = self.engine.queues.places();
            let has_wait = |place| places.get(place).is_some_and(|it| it.has_wait());
            if let Some(id) = key.id()
                && let Some(head) = places.head(id)
                && place.is_none_or(|place| head < place || has_wait(place))
            {
                let ahead = places.queue_len(id);
                self.count_conflict(key.identity);
                return Some(Busy::Queued(ahead));
            }
        }
        None
    }

    #[inline(never)]
    fn count_conflict(&mut self, key: Identity<'_>) {
        let name = key.name(&self.engine.keys);
        self.engine.contention.count(name, self.now);
    }

    #[inline(never)]
    fn park(
        &mut self,
        keys: &mut [&mut OpenKey<H::Key>],
        request: &Acquire<'_>,
        place: Option<Arrival>,
        client: ClientId,
    ) {
        let mut wait = NewWait {
            client,
            owner: request.owner.into(),
            terms: request.terms,
            keys: SmallVec::with_capacity(keys.len()),
            held: Vec::new(),
            lacking: SmallVec::new(),
            place,
        };
        for (position, key) in keys.iter_mut().enumerate() {
            let id = self.track(key);
            wait.keys.push(self.engine.keys.name(id).clone());
            match key.grant_of(request.owner) {
                None => wait.lacking.push(id),
                Some(grant) => wait.held.push(HeldGrant {
                    position,
                    grant: GrantId {
                        key: id,
                        token: grant.token,
                    },
                    limit: grant.limit,
                }),
            }
        }
        self.engine.queues.add(wait, self.monotonic);
        for key in keys {
            let id = self.track(key);
            self.schedule(id, key.lock());
        }
    }
}
