//! Where requests wait in the client, when enough of them are at the server.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::{Mutex, MutexGuard};

use ahash::RandomState;
use event_listener::{Event, EventListener};

/// Lets `width` in at a time for each name, in the order in which they came.
pub struct WaitQueue {
    width: usize,
    names: RandomState,
    lines: Mutex<HashMap<u64, Line, RandomState>>,
}

#[derive(Default)]
struct Line {
    inside: usize,
    waiting: BTreeMap<u64, Event>,
    arrivals: u64,
}

/// Inside the queue or waiting, until this is dropped.
pub struct Place<'a> {
    queue: &'a WaitQueue,
    name: u64,
    /// `None` if it never had to wait.
    number: Option<u64>,
}

impl WaitQueue {
    pub fn new(width: usize) -> Self {
        let (names, lines) = Default::default();
        Self {
            width,
            names,
            lines,
        }
    }

    pub fn join(&self, name: impl Hash) -> Place<'_> {
        let (name, mut lines) = (self.names.hash_one(name), self.lines());
        let line = lines.entry(name).or_default();
        line.arrivals += 1;
        let number = (line.inside == self.width).then_some(line.arrivals);
        match number {
            Some(number) => drop(line.waiting.insert(number, Event::new())),
            None => line.inside += 1,
        }
        Place {
            queue: self,
            name,
            number,
        }
    }

    /// Above 1 if some have to wait.
    pub fn load(&self, name: impl Hash) -> f64 {
        let count = |line: &Line| line.inside + line.waiting.len();
        let count = self
            .lines()
            .get(&self.names.hash_one(name))
            .map_or(0, count);
        count as f64 / self.width as f64
    }

    fn lines(&self) -> MutexGuard<'_, HashMap<u64, Line, RandomState>> {
        self.lines.lock().expect("the queue never panics")
    }
}

impl Place<'_> {
    /// `None` once it is inside, and until then the event that lets it in.
    pub fn admission(&self) -> Option<EventListener> {
        let number = self.number?;
        self.queue.lines()[&self.name]
            .waiting
            .get(&number)
            .map(Event::listen)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = self.queue.lines();
        let line = lines
            .get_mut(&self.name)
            .expect("a line outlives its places");
        if self
            .number
            .is_some_and(|number| line.waiting.remove(&number).is_some())
        {
            return;
        }
        match line.waiting.pop_first() {
            Some((_, admission)) => drop(admission.notify(usize::MAX)),
            None if line.inside == 1 => drop(lines.remove(&self.name)),
            None => line.inside -= 1,
        }
    }
}
