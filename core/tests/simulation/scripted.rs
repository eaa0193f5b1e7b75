//! The engine on the fake host, driven step by step by a test.

use std::mem;

use holdfast_core::syntax::{Acquire, Observe, Release};
use holdfast_core::{ClientId, Engine, Notice, Outcome, Response};

use crate::support::fake::{FakeHost, Name, key_ref};
use crate::support::lone::words;

pub struct Server {
    pub engine: Engine,
    pub host: FakeHost,
}

impl Server {
    pub fn new() -> Self {
        let (mut engine, mut host) = (Engine::default(), FakeHost::blank());
        host.lead(&mut engine);
        Self { engine, host }
    }

    pub fn acquire(&mut self, client: u64, keys: &[Name], rest: &str) -> Response {
        let (_, request) = Acquire::parse(words(rest)).unwrap();
        let keys: Vec<_> = keys.iter().map(key_ref).collect();
        self.engine
            .turn(&mut self.host)
            .acquire_all(&keys, &request, Some(ClientId(client)))
            .unwrap()
    }

    pub fn release(&mut self, key: Name, rest: &str) {
        let (_, request) = Release::parse(words(rest)).unwrap();
        let mut turn = self.engine.turn(&mut self.host);
        turn.release(key_ref(&key), &request, None).unwrap();
    }

    pub fn observe(&mut self, client: u64, key: Name, rest: &str) -> Response {
        let (_, request) = Observe::parse(words(rest)).unwrap();
        let mut turn = self.engine.turn(&mut self.host);
        turn.observe(key_ref(&key), request, Some(ClientId(client)))
            .unwrap()
    }

    pub fn notice(&mut self, notice: Notice) {
        self.engine.turn(&mut self.host).notice(notice);
    }

    pub fn tick_after(&mut self, millis: u64) {
        self.host.pass(millis * 1000);
        self.engine.turn(&mut self.host).tick();
    }

    pub fn has_work_due(&self) -> bool {
        let due = self.engine.next_alarm();
        due.is_some_and(|due| due <= self.host.monotonic)
    }

    /// The clients woken, and the number of records written, since this was last called.
    pub fn take_effects(&mut self) -> (Vec<(ClientId, Outcome)>, usize) {
        let records = mem::take(&mut self.host.keyspace.borrow_mut().stream);
        (mem::take(&mut self.host.woken), records.len())
    }
}
