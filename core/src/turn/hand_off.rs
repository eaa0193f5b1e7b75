//! Serving a queue. Whoever makes room grants to the head, so a waiter never asks twice and a
//! newcomer never slips in between.

use smallvec::SmallVec;

use super::commit::OpenKey;
use super::context::Turn;
use crate::error::{Error, NotHeld};
use crate::host::{Access, Host, Key};
use crate::outcome::{Answer, Grants};
use crate::state::{Arrival, KeyId, Wait, WaitState};
use crate::units::{ClientId, Millis, Share};

/// A wait's keys in order, with `None` for the one that is being served.
type OtherKeys<'n, K> = SmallVec<[Option<OpenKey<'n, K>>; 1]>;

impl<H: Host> Turn<'_, H> {
    /// The caller must have no other key open.
    #[inline]
    pub(super) fn serve_queue(&mut self, key: &mut OpenKey<H::Key>) {
        if let Some(id) = key.id() {
            self.serve_heads(id, key);
        }
    }

    #[inline(never)]
    fn serve_heads(&mut self, id: KeyId, key: &mut OpenKey<H::Key>) {
        self.serving = Some(id);
        while let Some(head) = self.head_within_budget(id) {
            match self.is_ready(head, key) {
                Ok(true) => self.hand_over(head, key),
                Err(error) => self.fail_place(head, &error),
                // Opening its other keys may have failed the head.
                Ok(false) if self.engine.queues.places().head(id) != Some(head) => {}
                Ok(false) => break,
            }
        }
        self.serving = None;
    }

    /// When the turn has done its share of work, a later one carries on.
    fn head_within_budget(&mut self, key: KeyId) -> Option<Arrival> {
        let head = self.engine.queues.places().head(key)?;
        if self.work_left == 0 {
            self.visit_soon(key);
            return None;
        }
        Some(head)
    }

    /// Whether the place is at the head of all its queues, and all their locks admit it.
    fn is_ready(&mut self, id: Arrival, served: &OpenKey<H::Key>) -> Result<bool, Error> {
        let place = self.engine.queues.places().get(id).expect("it is queued");
        if !place.has_wait() {
            return Ok(false);
        }
        let (owner, share) = (place.owner.clone(), place.share);
        let (keys, blocker) = (place.keys.clone(), place.blocker);
        if !admits(served, &owner, share)? || self.grace_left().is_some() || self.gate().is_err() {
            return Ok(false);
        }
        for index in (blocker..keys.len()).chain(0..blocker) {
            let key = keys[index];
            if Some(key) == served.id() {
                continue;
            }
            let is_ready = self.engine.queues.places().head(key) == Some(id)
                && self.may_write(key)?
                && admits(&self.open_tracked(key, &owner)?, &owner, share)?;
            if !is_ready {
                self.engine.queues.set_blocker(id, index);
                return Ok(false);
            }
            self.spend(1);
        }
        Ok(true)
    }

    fn may_write(&mut self, key: KeyId) -> Result<bool, Error> {
        match self.host.access(self.engine.keys.name(key).as_ref()) {
            Access::Writable => Ok(true),
            Access::NotNow => Ok(false),
            Access::Moved => Err(Error::Moved),
        }
    }

    /// Answers the place's first wait. If that gets the grant, the others re-enter it.
    fn hand_over(&mut self, place: Arrival, served: &mut OpenKey<H::Key>) {
        let first = self.engine.queues.places().get(place);
        let first = first.and_then(|place| place.first_client());
        if !first.is_some_and(|client| self.answer(client, Some(served))) {
            return;
        }
        let mut others = self.end_place(place, &WaitState::Joining).into_iter();
        self.batch(|turn| {
            let client = others.next();
            client.map(|it| turn.answer(it, Some(served))).is_some()
        });
    }

    /// Ends a wait that is decided, or whose place is ready. `served` is the caller's open key, if it
    /// has one. Returns whether the wait got a grant.
    pub(super) fn answer(
        &mut self,
        client: ClientId,
        served: Option<&mut OpenKey<H::Key>>,
    ) -> bool {
        let Some(wait) = self.take_wait(client, None) else {
            return false;
        };
        let outcome = match &wait.state {
            WaitState::Failed(error) => Err(error.clone()),
            WaitState::Undecided | WaitState::Joining => self.fulfil(&wait, client, served),
        };
        match outcome {
            Ok(grants) => {
                self.respond_to_waiter(client, Answer::Granted(grants));
                true
            }
            Err(error) => {
                self.refuse(client, error);
                false
            }
        }
    }

    fn fulfil(
        &mut self,
        wait: &Wait,
        client: ClientId,
        mut served: Option<&mut OpenKey<H::Key>>,
    ) -> Result<Grants, Error> {
        self.gate()?;
        self.spend(wait.keys.len() - 1);
        let served_id = served.as_ref().and_then(|key| key.id());
        let mut others = self.open_other_keys(wait, served_id)?;
        let in_order = others.iter_mut().map(|other| match other {
            Some(key) => key,
            None => served.take().expect("a request's keys differ"),
        });
        let keys = &mut *SmallVec::<[_; 1]>::from_iter(in_order);

        let Wait { owner, terms, .. } = wait;
        check_reentries(wait, keys)?;
        self.validate_lease(terms.lease, terms.clamp)?;
        self.validate(keys, owner, terms)?;

        let (floor_before, waited_us) =
            (self.engine.floor(), self.monotonic.micros_since(wait.since));
        let grants = self.grant(keys, owner, terms, Some(client), Millis(waited_us / 1000));
        self.engine.stats.waits.record(waited_us);
        self.await_delivery(keys, &grants, floor_before, client);
        Ok(grants)
    }

    fn open_other_keys<'n>(
        &mut self,
        wait: &Wait,
        served: Option<KeyId>,
    ) -> Result<OtherKeys<'n, H::Key>, Error> {
        let mut keys = SmallVec::new();
        let mut held = wait.held.iter().peekable();
        for (position, name) in wait.keys.iter().enumerate() {
            // `is_ready` has just asked about the keys of an undecided wait's place.
            let is_guarded = held.next_if(|held| held.position == position).is_none()
                && wait.state == WaitState::Undecided;
            if served.is_some_and(|served| self.engine.keys.name(served) == name) {
                keys.push(None);
            } else if is_guarded || self.host.access(name.as_ref()) == Access::Writable {
                let id = self.engine.keys.track(name.as_ref());
                let key = self.open_tracked(id, &wait.owner);
                keys.push(Some(key.inspect_err(|_| self.visit_soon(id))?));
            } else {
                return Err(Error::Moved);
            }
        }
        Ok(keys)
    }
}

fn admits(key: &OpenKey<impl Key>, owner: &[u8], share: Share) -> Result<bool, Error> {
    match key.grant_of(owner) {
        // Only RENAME and its like can make a waiter a holder.
        Some(_) => Err(Error::Moved),
        None => Ok(key.lock().is_none_or(|lock| lock.admits(share))),
    }
}

/// Fails unless the owner still has each grant that the wait is to re-enter. It looks at the very
/// handles that are then granted, because on Redis 7.0 a key can expire between two opens.
fn check_reentries(wait: &Wait, keys: &[&mut OpenKey<impl Key>]) -> Result<(), Error> {
    for held in &wait.held {
        let grant = keys[held.position].claim(&wait.owner, Some(held.grant.token));
        if !grant.is_ok_and(|grant| grant.limit == held.limit) {
            return Err(Error::NotHeld(NotHeld::LostWhileWaiting));
        }
    }
    let lacks_a_key = || keys.iter().any(|key| key.grant_of(&wait.owner).is_none());
    if wait.state == WaitState::Joining && lacks_a_key() {
        return Err(Error::JoinedTooLate);
    }
    Ok(())
}
