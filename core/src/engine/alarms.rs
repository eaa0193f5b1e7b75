//! Everything that happens because time passed. The host runs one timer, for the earliest alarm.

use std::collections::BTreeSet;

use super::{Arrival, Engine, Turn};
use crate::{Access, ClientId, Error, Host, KeyName, KeyRef, Lock, Monotonic, ReadKey, WrongType};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alarm {
    Settle(KeyName),
    /// In order of arrival, so that the wait that closed a cycle is the one that fails.
    Detect(Arrival, ClientId),
    Timeout(ClientId),
    Forget(Arrival),
}

#[derive(Default)]
pub(super) struct Alarms(BTreeSet<(Monotonic, Alarm)>);

impl Alarms {
    #[inline]
    pub fn next(&self) -> Option<Monotonic> {
        if self.0.is_empty() {
            None
        } else {
            self.0.first().map(|&(due, _)| due)
        }
    }

    pub fn set(&mut self, due: Monotonic, alarm: Alarm) {
        self.0.insert((due, alarm));
    }

    pub fn clear(&mut self, due: Monotonic, alarm: Alarm) {
        self.0.remove(&(due, alarm));
    }

    fn take_due(&mut self, now: Monotonic) -> Option<Alarm> {
        self.next().filter(|&due| due <= now)?;
        self.0.pop_first().map(|(_, alarm)| alarm)
    }
}

impl<H: Host> Turn<'_, H> {
    /// Acts on the alarms that are due, or on as many as one turn may.
    pub fn tick(&mut self) {
        let now = self.moment();
        while self.work_left > 0
            && let Some(alarm) = self.engine.alarms.take_due(now)
        {
            match alarm {
                Alarm::Settle(name) => {
                    if let Some(watch) = self.engine.watches.get_mut(name.as_ref()) {
                        watch.alarm = None;
                    }
                    self.settle(name.as_ref());
                }
                Alarm::Detect(_, client) => self.detect_deadlock(client),
                Alarm::Timeout(client) => self.time_out(client),
                Alarm::Forget(place) => self.engine.stop_keeping(place),
            }
            self.spend(1);
        }
        self.run_rechecks();
    }

    /// Brings a key up to date, if it may be written, and serves its queue.
    pub(super) fn settle(&mut self, name: KeyRef<'_>) {
        match self.host.access(name) {
            Access::Writable => match self.open(name) {
                Ok(key) => {
                    self.schedule(name, key.lock());
                    let oldest = key.lock().and_then(|lock| lock.holders().next());
                    // A lock renamed to this key may make any waiter a holder, not only the head.
                    if let Some(place) =
                        oldest.and_then(|holder| self.engine.watches.place_of(name, holder.owner))
                        && !self.engine.places[&place].waits.is_empty()
                    {
                        self.fail_place(place, &Error::Moved);
                    }
                    drop(key);
                    self.serve_queue(name);
                }
                Err(WrongType) => self.abandon(name, &Error::WrongType),
            },
            Access::Moved => self.abandon(name, &Error::Moved),
            Access::NotNow => self.recheck_later(name),
        }
    }

    /// For a key that cannot be handed over here.
    fn abandon(&mut self, name: KeyRef<'_>, error: &Error) {
        if let Some(watch) = self.engine.watches.get(name) {
            for (_, client) in watch.dependents.clone() {
                self.fail_wait(client, error.clone());
            }
        }
        // While its slot is being imported, a lock is here although only a command may write it.
        if !self.host.peek(name).is_ok_and(|key| key.lock().is_some()) {
            self.forget_grants(name);
        }
        while let Some(head) = self.head_within_budget(name) {
            self.fail_place(head, error);
        }
        self.schedule(name, None);
    }

    /// Makes sure that the key is settled by the time that it next could need to be.
    #[inline(never)]
    pub(super) fn schedule(&mut self, name: KeyRef<'_>, lock: Option<&Lock>) {
        let crowded = lock.is_some_and(|lock| lock.len() > 1);
        let watches = &mut self.engine.watches;
        let watch = if crowded {
            Some(watches.get_or_add(name))
        } else {
            watches.get_mut(name)
        };
        let Some(watch) = watch else { return };
        watch.crowded = crowded;
        if !watch.is_needed() {
            return self.engine.unwatch_if_unneeded(name);
        }

        let has_waiters = watch.has_waiters();
        if has_waiters || !watch.cuts.is_empty() {
            self.recheck_later(name);
        }
        let now = self.moment();

        let grace_end = self.grace_end().filter(|_| has_waiters);
        let lapse = lock.and_then(Lock::first_deadline);
        let lapse = lapse
            .map(|deadline| Monotonic(now.0 + (deadline.0 * 1000).saturating_sub(self.now_us.0)));
        if let Some(due) = grace_end.into_iter().chain(lapse).min() {
            self.engine.settle_by(name, due);
        }
    }

    /// For a key that needs attention, but that this turn may not or cannot write.
    pub(super) fn settle_soon(&mut self, name: KeyRef<'_>) {
        if self.engine.watches.get(name).is_some() {
            let now = self.moment();
            self.engine.settle_by(name, now);
        }
    }
}

impl Engine {
    /// An alarm only moves earlier: one that rings too soon finds nothing to do, and is set again.
    fn settle_by(&mut self, name: KeyRef<'_>, due: Monotonic) {
        let Some(watch) = self.watches.get_mut(name) else {
            return;
        };
        if watch.alarm.is_none_or(|alarm| due < alarm) {
            if let Some(later) = watch.alarm.replace(due) {
                self.alarms.clear(later, Alarm::Settle(watch.name.clone()));
            }
            self.alarms.set(due, Alarm::Settle(watch.name.clone()));
        }
    }

    pub(super) fn unwatch_if_unneeded(&mut self, name: KeyRef<'_>) {
        if self
            .watches
            .get(name)
            .is_some_and(|watch| !watch.is_needed())
            && let Some(watch) = self.watches.remove(name)
        {
            if let Some(due) = watch.alarm {
                self.alarms.clear(due, Alarm::Settle(watch.name.clone()));
            }
            if let Some(due) = watch.recheck {
                self.rechecks.clear(due, watch.name);
            }
        }
    }
}
