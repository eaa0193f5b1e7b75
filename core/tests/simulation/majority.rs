//! The engine obeys its node's news and receipts. The model in `tests/model/` checks the node.
//!
//! The node is a real one, and alone. The other members are made up: they confirm late, and come and
//! go. A recovery rebuilds the keyspace from the node's journal, so the comparison that follows it also
//! shows that the engine had journalled every change.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use holdfast_core::group::{Shut, Standing};
use holdfast_core::syntax::Acquire;
use holdfast_core::{ClientId, Error, Millis, Monotonic, Response, UnixMs};
use rand::prelude::*;

use crate::support::disk::run_jobs;
use crate::support::fake::{TIMEOUT, key_ref};
use crate::world::World;

#[derive(Default)]
pub struct Group {
    lacks_majority: bool,
    /// At the end of the last turn, before the notices that it caused.
    pub last_entry: Option<u64>,
    confirmed: u64,
    /// The last entry whose reply has been given up.
    overdue: u64,
    /// Each held reply's entry, and when it was made.
    held: BTreeMap<ClientId, (u64, Monotonic)>,
    /// How likely the members are to confirm more before a poll.
    pub ack_chance: f64,
}

impl Group {
    pub fn shuts_gate(&self) -> bool {
        self.lacks_majority || self.overdue > self.confirmed
    }

    fn standing(&self) -> Standing {
        let shut = self.lacks_majority.then(|| Shut::TooFew("replica".into()));
        Standing::Leading {
            is_alone: false,
            gate: shut.map_or(Ok(()), Err),
            confirmed: self.confirmed,
        }
    }
}

impl World {
    pub fn add_members(&mut self) {
        (self.host.pending, self.host.policy.caps_time_left) = (Some(0), true);
        self.model.has_members = true;
        self.heal_links();
    }

    pub fn note_held(&mut self, client: ClientId) {
        let entry = (self.host.held[&client].unwrap(), self.host.monotonic);
        self.group.held.insert(client, entry);
    }

    pub fn forget_held(&mut self, client: ClientId) {
        self.host.held.remove(&client);
        self.group.held.remove(&client);
    }

    pub fn disturb_links(&mut self) {
        match self.rng.random_range(0..6) {
            0 => self.group.ack_chance = 0.0,
            1 => self.group.lacks_majority = true,
            _ => self.heal_links(),
        }
        self.poll();
    }

    pub fn heal_links(&mut self) {
        (self.group.ack_chance, self.group.lacks_majority) = (0.7, false);
    }

    pub fn poll(&mut self) {
        if let Some(last) = self.host.pending
            && self.rng.random_bool(self.group.ack_chance)
        {
            let lags = self.group.ack_chance < 1.0 && self.rng.random_bool(0.3);
            self.group.confirmed = self.group.confirmed.max(last.saturating_sub(lags.into()));
        }
        run_jobs(&mut self.host.node, self.host.monotonic);
        let standing = self.model.has_members.then(|| self.group.standing());
        self.host.poll(&mut self.engine, |news| {
            news.standing = standing.unwrap_or(news.standing.clone());
        });
        self.judge_verdicts();
        let is_pending = |&(seq, _): &(u64, _)| seq > self.group.confirmed;
        assert!(self.group.held.values().all(is_pending), "held too long");
    }

    pub fn judge_verdicts(&mut self) {
        let now = self.host.monotonic;
        for (client, verdict) in mem::take(&mut self.host.verdicts) {
            self.log(|| format!("  verdict for {client:?}: {verdict:?}"));
            let (seq, since) = self.group.held.remove(&client).unwrap();
            if verdict.is_ok() {
                assert!(seq <= self.group.confirmed, "confirmed too soon");
                self.count("confirmed");
            } else {
                assert_eq!(verdict, Err(Error::Unconfirmed));
                assert!(now >= since + TIMEOUT, "given up too soon");
                self.group.overdue = seq;
                self.model.undo(client);
                self.count("UNCONFIRMED");
            }
            self.woken.push(client);
        }
        self.age_model();
    }

    /// For after a tick.
    pub fn check_held_replies(&self) {
        let in_time = |&(_, since): &(_, Monotonic)| self.host.monotonic < since + TIMEOUT;
        assert!(self.group.held.values().all(in_time), "not given up");
    }

    /// The node has begun to recover. Its table may be said to have come through a gap.
    pub fn finish_recovery(&mut self) {
        for (client, verdict) in mem::take(&mut self.host.verdicts) {
            assert_eq!(verdict, Err(Error::Unconfirmed));
            self.group.held.remove(&client);
            self.woken.push(client);
            self.count("cut short by a recovery");
        }
        assert!(self.group.held.is_empty(), "a reply outlives its epoch");
        for held in &mut self.model.held {
            (held.binding, held.unheard_by) = (None, None);
        }
        self.group.confirmed = self.host.pending.unwrap_or(0);
        self.grace_until = UnixMs(0);
        if self.rng.random_bool(0.4) {
            self.grace_until = self.host.wall.millis() + Millis(250);
            self.model.doubted_through = self.engine.floor();
        }
        while !self.engine.is_restored() {
            self.expect_to_be_put_off();
            run_jobs(&mut self.host.node, self.host.monotonic);
            self.host.poll(&mut self.engine, |news| {
                if let Some((table, _)) = &mut news.adopted {
                    let head = &mut Arc::get_mut(table).expect("a lone node keeps none").head;
                    head.grace_until = self.grace_until;
                    head.doubted_through = self.model.doubted_through;
                    if self.model.has_members {
                        news.standing = self.group.standing();
                    }
                }
            });
            self.turn(|turn| turn.tick());
        }
        self.age_model();
        self.judge_wakes();
    }

    fn expect_to_be_put_off(&mut self) {
        let (client, words) = (self.idle_client(), [&b"x"[..], b"A", b"1"]);
        let (_, request) = Acquire::parse(words.into_iter()).unwrap();
        self.host.may_block = self.rng.random();
        let reply = self.turn(|turn| turn.acquire(key_ref(&b'x'), &request, Some(client)));
        if self.host.may_block {
            assert_eq!(reply, Ok(Response::PutOff));
            self.count("put off");
        } else {
            assert_eq!(reply, Err(Shut::Recovering.into()));
        }
    }
}
