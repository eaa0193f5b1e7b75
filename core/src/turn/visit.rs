//! Looking after a tracked key when no command has named it.

use super::context::{BUDGET, Turn};
use crate::error::{Error, WrongType};
use crate::host::{Access, Host, ReadKey};
use crate::state::KeyId;

impl<H: Host> Turn<'_, H> {
    /// Brings the key up to date and serves its queue, if it may be written.
    pub(super) fn visit(&mut self, id: KeyId) {
        // Every tracked key is visited once the keyspace has been restored.
        if !self.engine.is_restored() {
            return self.spend(1);
        }
        if self.engine.bindings.first_closed().is_some() && self.engine.is_awaited(id) {
            // It goes ahead of the closed connections' other keys.
            self.end_bindings(|bindings| bindings.take_closed_at(id, BUDGET));
        }
        let (name, work) = (self.engine.keys.name(id).as_ref(), self.cost_of_visit(id));
        match self.host.access(name) {
            Access::Writable => match self.open_tracked(id, b"") {
                Ok(mut key) => {
                    self.schedule(id, key.lock());
                    self.serve_queue(&mut key);
                    self.tell_observers(id, key.lock());
                }
                Err(WrongType) => self.fail_key(id, &Error::WrongType),
            },
            Access::Moved => self.fail_key(id, &Error::Moved),
            Access::NotNow => {
                if self.engine.observers.first_at(id).is_some() {
                    match self.host.peek(name) {
                        Ok(key) => self.tell_observers(id, key.lock()),
                        Err(WrongType) => self.wake_observers(id, &Err(Error::WrongType)),
                    }
                }
                self.recheck_later(id);
            }
        }
        self.spend(work);
    }

    /// Fails all the key's waiters and observers, because it has moved or now holds another type.
    fn fail_key(&mut self, id: KeyId, error: &Error) {
        let dependents = self.engine.queues.waits().dependents_at(id);
        self.fail_waits(dependents.map(|(_, client)| client).collect(), error);
        // While its slot is being imported, a lock is here although only a command may write it.
        let name = self.engine.keys.name(id).as_ref();
        if !self.host.peek(name).is_ok_and(|key| key.lock().is_some()) {
            self.forget_grants_not_in(id, None);
        }
        let waiting = self.engine.queues.places().waiting(id).take(BUDGET + 1);
        for place in Vec::from_iter(waiting.map(|(place, _)| place)) {
            if self.work_left == 0 {
                self.visit_soon(id);
                break;
            }
            self.fail_place(place, error);
        }
        self.wake_observers(id, &Err(error.clone()));
        self.schedule(id, None);
    }
}
