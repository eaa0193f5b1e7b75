//! Journalling the locks that reach a key without the engine: by RESTORE, or with a slot.

use super::context::Turn;
use crate::group::Shut;
use crate::host::{Host, ReadKey};
use crate::lock::Lock;
use crate::name::KeyRef;

const PER_TICK: usize = 2_000;

impl<H: Host> Turn<'_, H> {
    /// For RESTORE, before it stores the lock. It must fail if this does, or a slot's source would give up
    /// a lock that this group may lose. It opens no key.
    pub fn admit_restored(&mut self, name: KeyRef<'_>, lock: &Lock) -> Result<(), Shut> {
        self.gate()?;
        self.engine.has_restored = true;
        self.note_arrival(name, lock);
        // RESTORE may yet fail, or report the deletion of the lock that it replaces.
        self.engine.arrivals.push(name.into());
        Ok(())
    }

    pub(super) fn note_arrival(&mut self, name: KeyRef<'_>, lock: &Lock) {
        self.journal_state(name, Some(lock));
        self.look_again_at(name);
    }

    /// For a key whose lock the engine has not seen, and may have any TTL or none.
    pub(super) fn look_again_at(&mut self, name: KeyRef<'_>) {
        let key = self.engine.keys.track(name);
        self.engine.keys.set_last_seen(key, None);
        self.engine.may_have_changed = true;
        self.visit_soon(key);
    }

    /// They come before anything that could take one for void.
    pub(super) fn journal_arrivals(&mut self) {
        if self.engine.trust.keyspace().is_err() {
            return;
        }
        let start = self.engine.arrivals.len().saturating_sub(PER_TICK);
        for name in self.engine.arrivals.split_off(start) {
            let key = self.host.peek(name.as_ref()).ok();
            self.journal_state(name.as_ref(), key.as_ref().and_then(ReadKey::lock));
        }
        self.engine.arrivals.shrink_to(2 * start);
    }

    fn journal_state(&mut self, name: KeyRef<'_>, lock: Option<&Lock>) {
        let tokens = (lock.into_iter().flat_map(Lock::holders)).map(|it| it.grant.token);
        self.engine.raise_floor(tokens.max().unwrap_or_default());
        self.engine.walk.make_valid(name);
        self.engine.entry.add_state(name, lock);
    }
}
