//! Majority mode's replicas, which acknowledge late, come and go; and the replies that wait for them.
//!
//! This checks that the engine obeys the rules. The model in `tests/model/` checks the rules.

use std::collections::BTreeMap;
use std::mem;

use holdfast_core::quorum::{Address, Event, Offset, Replica, Settings, Stream};
use holdfast_core::{ClientId, Error, Millis, Monotonic, Notice};
use rand::prelude::*;

use crate::world::World;

const TIMEOUT: Millis = Millis(100);

#[derive(Default)]
pub struct Group {
    /// The stream's length, without the entries that are still in the keyspace's list.
    pub sent: u64,
    /// What each attached replica has acknowledged, by its port.
    acked: BTreeMap<u16, u64>,
    /// Where each held reply's write ends in the stream, and when it was made.
    held: BTreeMap<ClientId, (u64, Monotonic)>,
    /// How likely each replica is to catch up before a poll.
    pub ack_chance: f64,
}

impl Group {
    fn replicas(&self) -> Vec<Replica> {
        let replica = |(&port, &acked)| Replica {
            address: Address::new(b"replica", port),
            acked: Offset(acked),
        };
        self.acked.iter().map(replica).collect()
    }
}

impl World {
    pub fn start_majority_mode(&mut self) {
        let settings = Settings::new(3, TIMEOUT, Millis(100), self.host.grace).unwrap();
        self.notify(Notice::QuorumSettings(settings));
        self.model.in_majority_mode = true;
        self.heal_links();
    }

    fn stream_end(&self) -> u64 {
        self.group.sent + self.host.keyspace.borrow().stream.len() as u64
    }

    pub fn note_held(&mut self, client: ClientId) {
        assert!(!self.group.acked.is_empty(), "it wrote with no replica");
        let write = (self.stream_end(), self.host.monotonic);
        self.group.held.insert(client, write);
    }

    pub fn forget_held(&mut self, client: ClientId) {
        self.host.held.remove(&client);
        self.group.held.remove(&client);
    }

    pub fn disturb_links(&mut self) {
        // The third is one too many.
        let port = self.rng.random_range(1..=3);
        match self.rng.random_range(0..8) {
            0 => self.group.ack_chance = 0.0,
            1 | 2 => self.set_link(port, false),
            3 => self.set_link(port, true),
            _ => self.heal_links(),
        }
    }

    pub fn heal_links(&mut self) {
        self.group.ack_chance = 0.7;
        (1..=3).for_each(|port| self.set_link(port, port < 3));
    }

    fn set_link(&mut self, port: u16, is_up: bool) {
        let acked = &mut self.group.acked;
        let event = match (acked.contains_key(&port), is_up) {
            (false, true) => {
                acked.insert(port, 0);
                Event::LinkOpened(self.group.replicas())
            }
            (true, false) => {
                acked.remove(&port);
                Event::LinksChanged(self.group.replicas())
            }
            _ => return,
        };
        self.notify(Notice::Quorum(event));
        self.judge_verdicts(false);
    }

    /// Some replicas acknowledge, and the engine is shown what they have.
    pub fn poll(&mut self) {
        let end = self.stream_end();
        for acked in self.group.acked.values_mut() {
            if self.rng.random_bool(self.group.ack_chance) {
                *acked = end;
            }
        }
        if self.engine.quorum().wants_poll(self.host.monotonic) {
            let stream = Stream {
                end: Offset(end),
                replicas: &self.group.replicas(),
                may_send: !self.host.paused,
            };
            let message = self.turn(|turn| turn.poll(stream));
            assert_eq!(self.stream_end(), end, "a poll wrote");
            self.group.sent += u64::from(message.is_some());
        }
        self.judge_verdicts(false);
        let in_time = |&(_, since): &(_, Monotonic)| self.host.monotonic <= since + TIMEOUT;
        assert!(
            self.group.held.values().all(in_time),
            "a reply is held too long"
        );
    }

    pub fn judge_verdicts(&mut self, role_changed: bool) {
        for (client, verdict) in mem::take(&mut self.host.verdicts) {
            self.log(|| format!("  verdict for {client:?}: {verdict:?}"));
            let (end, since) = self.group.held.remove(&client).unwrap();
            let now = self.host.monotonic;
            if verdict.is_ok() {
                assert!(self.group.acked.values().any(|&acked| acked >= end));
                assert!(now <= since + TIMEOUT, "confirmed too late");
                self.count("confirmed");
            } else if role_changed {
                self.model.hear(client);
            } else {
                assert_eq!(verdict, Err(Error::Unconfirmed));
                assert!(now >= since + TIMEOUT, "given up too soon");
                self.model.undo(client);
                self.count("UNCONFIRMED");
            }
            self.woken.push(client);
        }
        self.age_model();
    }
}
