//! The walk over the keyspace, for the locks that no command has named.

use super::context::Turn;
use crate::host::{Access, Host};
use crate::name::KeyName;
use crate::state::Walk;
use crate::units::Millis;

/// While a recovery waits for it, and otherwise.
const HURRIED: (usize, Millis) = (4_000, Millis(0));
const SLOW: (usize, Millis) = (500, Millis(10));

impl<H: Host> Turn<'_, H> {
    pub(super) fn walk_on(&mut self) {
        let (engine, now) = (&mut *self.engine, self.monotonic);
        let walk = &mut engine.walk;
        if !walk.has_purpose() {
            *walk = Walk::default();
        }
        if walk.due.is_none_or(|due| now < due)
            || walk.void.is_some() && !engine.arrivals.is_empty()
        {
            return;
        }
        let (keys, rest) = if walk.collected.is_some() {
            HURRIED
        } else {
            SLOW
        };
        let (mut void, mut without_ttl) = (Vec::new(), Vec::new());
        let restarts = !std::mem::replace(&mut walk.has_begun, true);
        let is_done = self.host.scan(restarts, keys, |name, lock, expiry| {
            let Some(oldest) = lock.oldest().map(|it| it.grant.token) else {
                return;
            };
            if let Some((_, locks)) = &mut walk.collected {
                return locks.add_state(name, Some(lock));
            } else if walk.is_void(name, oldest) {
                return void.push(KeyName::from(name));
            } else if walk.find_moved(name, oldest) {
                engine.entry.add_state(name, Some(lock));
            }
            if walk.seeks_missing_ttls && lock.is_outlived_by(expiry) {
                without_ttl.push(KeyName::from(name));
            }
        });
        walk.due = Some(now + rest);

        for name in &without_ttl {
            let key = self.engine.keys.track(name.as_ref());
            self.visit_soon(key);
        }
        for name in void.iter().map(KeyName::as_ref) {
            match self.host.home(name) {
                // Opening a void lock deletes it.
                Access::Writable => _ = self.open(name, b""),
                Access::NotNow => self.engine.walk.needs_another = true,
                Access::Moved => {}
            }
        }
        if is_done {
            self.end_walk();
        }
    }

    fn end_walk(&mut self) {
        let walk = &mut self.engine.walk;
        if let Some((number, locks)) = walk.collected.take() {
            self.host.give_keyspace(number, locks);
        }
        walk.has_begun = false;
        if !std::mem::take(&mut walk.needs_another) {
            *walk = Walk::default();
        }
    }
}
