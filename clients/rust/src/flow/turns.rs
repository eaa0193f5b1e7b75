//! Where requests wait in the client, when enough of them already wait at the server.

use std::sync::{Arc, Mutex, MutexGuard};

use event_listener::{Event, EventListener};

use crate::rules::waiters::Waiters;

#[derive(Default)]
pub struct Turns(Mutex<Waiters<Arc<Event>>>);

/// A place in the client's queue, until this is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    keys: &'a [Vec<u8>],
    number: u64,
    moved_up: Arc<Event>,
}

impl Turns {
    pub fn join<'a>(&'a self, keys: &'a [Vec<u8>]) -> Turn<'a> {
        let moved_up = Arc::default();
        let number = self.waiters().join(keys, &moved_up);
        Turn {
            turns: self,
            keys,
            number,
            moved_up,
        }
    }

    fn waiters(&self) -> MutexGuard<'_, Waiters<Arc<Event>>> {
        self.0.lock().expect("the queue never panics")
    }
}

impl Turn<'_> {
    /// `None` if the request may go to the server, and otherwise when to ask again.
    pub fn obstacle(&self) -> Option<EventListener> {
        let waiters = self.turns.waiters();
        (!waiters.may_send(self.keys, self.number)).then(|| self.moved_up.listen())
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let next = self.turns.waiters().leave(self.keys, self.number);
        for moved_up in next {
            moved_up.notify(1);
        }
    }
}
