//! The servers, the network and the clients, on one true clock.

use std::collections::BTreeMap;

use rand::prelude::*;

use crate::assumptions::Assumptions;
use crate::clients::Client;
use crate::faults::Fault;
use crate::healing::Losses;
use crate::judge::Judge;
use crate::network::Message;
use crate::plan::{Plan, Setup};
use crate::server::Server;

/// Microseconds of true time.
pub type Time = u64;
pub const MS: Time = 1_000;
pub const NEVER: Time = Time::MAX;

const CLIENTS: usize = 4;

pub enum Event {
    Arrival(Message),
    Fault(Fault),
}

pub struct World {
    pub plan: Plan,
    pub rng: SmallRng,
    pub now: Time,
    /// The plan's, and then any of other shards.
    pub servers: Vec<Server>,
    pub clients: Vec<Client>,
    pub judge: Judge,
    pub assumptions: Assumptions,
    pub losses: Losses,
    /// Until when messages from one server to another are lost.
    pub cuts: BTreeMap<(usize, usize), Time>,
    /// How often each thing of note has happened.
    pub counts: BTreeMap<&'static str, u64>,
    events: BTreeMap<(Time, u64), Event>,
    serial: u64,
    verbose: bool,
}

impl World {
    /// Server 0 is the primary, and has made a first grant.
    pub fn new(plan: Plan, seed: u64) -> Self {
        let others = if plan.setup == Setup::Cluster { 2 } else { 0 };
        let server = |at| Server::new((1..plan.servers).contains(&at).then_some(0));
        let mut world = Self {
            rng: SmallRng::seed_from_u64(seed),
            now: 0,
            servers: Vec::from_iter((0..plan.servers + others).map(server)),
            clients: Vec::from_iter((0..CLIENTS).map(|_| Client::default())),
            judge: Judge::default(),
            losses: Losses::default(),
            assumptions: Assumptions::default(),
            cuts: BTreeMap::new(),
            counts: BTreeMap::new(),
            events: BTreeMap::new(),
            serial: 0,
            verbose: crate::setting("HOLDFAST_SEED").is_some(),
            plan,
        };
        world.log(|| format!("{:?}", world.plan));
        for at in 0..world.servers.len() {
            world.servers[at].is_removed = (world.plan.founders..world.plan.servers).contains(&at);
            world.start(at);
        }
        assert!(world.grants_within(0, 60_000), "a new group must grant");
        world.note_first_grant();
        world
    }

    pub fn log(&self, line: impl FnOnce() -> String) {
        if self.verbose {
            println!("{:>10.3}  {}", self.now as f64 / 1000.0, line());
        }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    /// A time within one of these numbers of milliseconds.
    pub fn within(&mut self, choices: &[u64]) -> Time {
        let most = self.pick(choices) * MS;
        self.rng.random_range(most / 20..=most)
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn schedule(&mut self, after: Time, event: Event) {
        let key = (self.now + after, self.next_serial());
        self.events.insert(key, event);
    }

    pub fn cancel_faults(&mut self) {
        (self.events).retain(|_, event| matches!(event, Event::Arrival(_)));
    }

    pub fn lose_messages(&mut self) {
        (self.events).retain(|_, event| matches!(event, Event::Fault(_)));
    }

    pub fn run(&mut self, millis: u64) {
        self.run_until(millis * MS, |_| false);
    }

    /// Returns whether the condition came to hold. It is tested after every step.
    pub fn run_until(&mut self, most: Time, mut holds: impl FnMut(&mut Self) -> bool) -> bool {
        let end = self.now + most;
        while !holds(self) {
            let event = self.events.keys().next().map_or(NEVER, |key| key.0);
            let servers = self.servers.iter().map(Server::next_due).zip(0..);
            let clients = self.clients.iter().map(|it| it.due).zip(0..);
            let (server, client) = (servers.min().unwrap(), clients.min().unwrap());
            let due = event.min(server.0).min(client.0);
            self.now = self.now.max(due.min(end));
            if due > end {
                return false;
            } else if due == server.0 {
                self.do_what_is_due(server.1);
            } else if due == client.0 {
                self.act(client.1);
            } else {
                match self.events.pop_first().unwrap().1 {
                    Event::Arrival(message) => self.receive(message),
                    Event::Fault(fault) => self.inject(fault),
                }
            }
        }
        true
    }
}
