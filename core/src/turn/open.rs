//! Opening a key to change it, which first brings it up to date: with what other commands did to
//! it, with connections that have closed, and with the clock.

use super::commit::{Identity, OpenKey};
use super::context::Turn;
use crate::change::Change;
use crate::error::{Error, WrongType};
use crate::host::{Host, Key};
use crate::journal::history::Ending;
use crate::lock::{Grant, Holder, Lock};
use crate::name::KeyRef;
use crate::state::{EarlyEnd, GrantId, KeyId, Summary};

impl<H: Host> Turn<'_, H> {
    /// Lends `work` the open key. `owner` is whose request this is, and is empty if it is nobody's.
    #[inline(always)]
    pub(super) fn with_open<'n, T, E: From<WrongType>>(
        &mut self,
        name: KeyRef<'n>,
        owner: &[u8],
        work: impl FnOnce(&mut Self, &mut OpenKey<'n, H::Key>) -> Result<T, E>,
    ) -> Result<T, E> {
        let identity = self.identify(name);
        let handle = self.host.open(name)?;
        let mut key = OpenKey { identity, handle };
        self.bring_up_to_date(&mut key, owner);
        work(self, &mut key)
    }

    /// For a caller that keeps several keys open.
    pub(super) fn open<'n>(
        &mut self,
        name: KeyRef<'n>,
        owner: &[u8],
    ) -> Result<OpenKey<'n, H::Key>, WrongType> {
        self.open_as(self.identify(name), name, owner)
    }

    pub(super) fn open_tracked<'n>(
        &mut self,
        id: KeyId,
        owner: &[u8],
    ) -> Result<OpenKey<'n, H::Key>, WrongType> {
        let name = self.engine.keys.name(id).clone();
        self.open_as(Identity::Tracked(id), name.as_ref(), owner)
    }

    fn identify<'n>(&self, name: KeyRef<'n>) -> Identity<'n> {
        let id = self.engine.keys.find(name);
        id.map_or(Identity::Untracked(name), Identity::Tracked)
    }

    fn open_as<'n>(
        &mut self,
        identity: Identity<'n>,
        name: KeyRef<'_>,
        owner: &[u8],
    ) -> Result<OpenKey<'n, H::Key>, WrongType> {
        let handle = self.host.open(name)?;
        let mut key = OpenKey { identity, handle };
        self.bring_up_to_date(&mut key, owner);
        Ok(key)
    }

    #[inline(always)]
    fn bring_up_to_date(&mut self, key: &mut OpenKey<H::Key>, owner: &[u8]) {
        if self.engine.walk.due.is_some() {
            self.do_as_the_walk_would(key);
        }
        if !self.engine.trust.hidden.is_empty() {
            self.put_back_if_hidden(key);
        }
        if let Some(id) = key.id() {
            self.catch_up(id, key, owner);
        }
        let first_deadline = key.lock().and_then(Lock::first_deadline);
        if first_deadline.is_some_and(|first| first <= self.now) {
            self.drop_lapsed(key);
        }
    }

    /// Deletes a void lock, and journals one that has been moved here.
    #[inline(never)]
    fn do_as_the_walk_would(&mut self, key: &mut OpenKey<H::Key>) {
        let Some(oldest) = key.lock().and_then(Lock::oldest).map(|it| it.grant.token) else {
            return;
        };
        let name = key.identity.name(&self.engine.keys);
        if self.engine.walk.is_void(name, oldest) {
            key.handle.apply(&Change::BreakAll);
            key.handle.replicate(&Change::BreakAll);
            key.handle.announce(None);
        } else if self.engine.walk.find_moved(name, oldest) {
            self.engine.entry.add_state(name, key.lock());
        }
    }

    #[inline(never)]
    fn put_back_if_hidden(&mut self, key: &mut OpenKey<H::Key>) {
        let (trust, name) = (&mut self.engine.trust, key.identity.name(&self.engine.keys));
        if trust.hidden_until <= self.now {
            self.engine.may_have_changed = true;
            return self.engine.garbage.add(std::mem::take(&mut trust.hidden));
        }
        let lock = trust.hidden.remove(&(name.db, name.bytes.into()));
        if let Some(lock) = lock.filter(|_| key.lock().is_none()) {
            for holder in lock.holders() {
                self.commit(key, Change::Update(holder));
            }
        }
    }

    #[inline(never)]
    fn drop_lapsed(&mut self, key: &mut OpenKey<H::Key>) {
        let holders = |key: &OpenKey<H::Key>| key.lock().map_or(0, Lock::active_count);
        let before = holders(key);
        let first = key.lock().and_then(|lock| {
            let first = lock.lapsed(self.now).find(|it| !it.grant.is_remainder())?;
            Some((first.owner.to_vec(), first.grant))
        });
        self.commit(key, Change::Lapse { through: self.now });
        let lapsed = before - holders(key);
        self.engine.stats.lapses += lapsed as u64;
        if let Some((ref owner, grant)) = first {
            let name = key.identity.name(&self.engine.keys);
            self.host
                .report_lapse(name, Holder { owner, grant }, lapsed);
        }
    }

    #[inline(never)]
    fn catch_up(&mut self, id: KeyId, key: &mut OpenKey<H::Key>, owner: &[u8]) {
        self.engine.may_have_changed = true;
        if self.engine.keys.last_seen(id) != Some(Summary::of(key.lock())) {
            self.adopt(id, key);
        }
        if self.engine.bindings.first_closed().is_some()
            || self.engine.early_ends.of_key(id).next().is_some()
        {
            self.apply_early_ends(id, key, owner);
        }
    }

    /// For a key that has expired, or that DEL, RENAME, RESTORE or their like have changed.
    fn adopt(&mut self, id: KeyId, key: &mut OpenKey<H::Key>) {
        self.forget_grants_not_in(id, key.lock());
        self.schedule(id, key.lock());
        let Some(lock) = key.lock() else { return };

        let waiters = self.engine.queues.places().waiting(id);
        let holding = waiters.filter(|(_, owner)| lock.grant_of(owner).is_some());
        for place in Vec::from_iter(holding.map(|(place, _)| place)) {
            self.fail_place(place, &Error::Moved);
        }

        if lock.is_outlived_by(key.handle.expiry())
            && let Some(Holder { owner, grant }) = lock.oldest()
        {
            // Storing a holder as it is sets the key's TTL, here and on the replicas.
            let owner = &*owner.to_vec();
            self.commit(key, Change::Update(Holder { owner, grant }));
        }
    }

    /// A lock with many holders can have more early ends than a turn may apply. Those left over only
    /// delay other owners. The caller's own grant, and the oldest, are always up to date.
    fn apply_early_ends(&mut self, id: KeyId, key: &mut OpenKey<H::Key>, owner: &[u8]) {
        let oldest = key.lock().and_then(Lock::oldest).map(|it| it.grant);
        for Grant { token, .. } in key.grant_of(owner).into_iter().chain(oldest) {
            let grant = GrantId { key: id, token };
            if let Some(linger_end) = self.engine.bindings.take_if_closed(grant) {
                self.engine.early_ends.add(grant, EarlyEnd::At(linger_end));
            }
            self.apply_early_end(key, grant);
        }
        while let Some(grant) = { self.engine.early_ends.of_key(id).next() } {
            if self.work_left == 0 {
                return self.visit_soon(id);
            }
            self.apply_early_end(key, grant);
        }
    }

    fn apply_early_end(&mut self, key: &mut OpenKey<H::Key>, id: GrantId) {
        let Some(end) = self.engine.early_ends.take(id) else {
            return;
        };
        self.engine.untrack_if_unused(id.key);
        self.spend(1);
        let holder = key.lock().and_then(|lock| lock.holder_of(id.token));
        let Some(holder) = holder.filter(|it| !it.grant.is_remainder()) else {
            return;
        };
        let (owner, grant) = (&*holder.owner.to_vec(), holder.grant);
        let change = match end {
            EarlyEnd::Undo => Change::Release {
                owner,
                holds_left: 0,
            },
            EarlyEnd::At(deadline) if deadline < grant.deadline => Change::Update(Holder {
                owner,
                grant: Grant { deadline, ..grant },
            }),
            EarlyEnd::At(_) => return,
        };
        self.commit_because(key, change, &Ending::Undone);
    }
}
