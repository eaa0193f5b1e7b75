//! What must hold after the alarms have rung, and after every step.

use std::mem;

use holdfast_core::Host;
use holdfast_core::format::record;
use holdfast_core::syntax::{Info, Release};

use crate::support::fake::{Entry, Name, key_ref};
use crate::world::{KEYS, World};

impl World {
    /// Rings the alarms that are due, after which nobody who could be answered may be waiting.
    pub fn tick(&mut self) {
        self.poll();
        let moment = self.host.monotonic;
        self.model.stop_reserving(moment);
        while self.engine.next_alarm().is_some_and(|due| due <= moment) {
            self.turn(|turn| turn.tick());
        }
        self.judge_verdicts();
        let undisturbed = self.host.woken.is_empty();
        self.judge_wakes();
        self.check_held_replies();
        self.model.stop_keeping(moment);
        if let ([client], true) = (&mem::take(&mut self.unsearched)[..], undisturbed) {
            assert!(
                !self
                    .model
                    .place_of(*client)
                    .is_some_and(|at| self.model.is_in_cycle(at, &[])),
                "a deadlock was missed"
            );
        }
        assert!(
            self.model
                .requests()
                .all(|request| moment < request.since + request.terms.wait),
            "a timeout is late"
        );
        assert!(self.model.observers.iter().all(|it| moment < it.until));
        if self.host.paused || moment < self.noticed_by {
            return;
        }
        self.check_observers();
        for (at, place) in self
            .model
            .places
            .iter()
            .enumerate()
            .filter(|(_, place)| !place.requests.is_empty())
        {
            assert!(
                !self.model.admissible(at, &place.keys, place.share),
                "an admissible head waits: {place:?}"
            );
            assert!(
                place.keys.is_disjoint(&self.host.moved)
                    && place.keys.is_disjoint(&self.host.other_type)
            );
        }
        assert!(
            !self
                .model
                .requests()
                .any(|request| self.model.has_lost_a_grant(request))
        );
    }

    pub fn check(&mut self) {
        self.engine.check_invariants();
        for key in KEYS {
            if !self.host.other_type.contains(&key) {
                self.check_key(key);
            }
        }
        self.replay_stream();
        assert_eq!(
            self.replica.1.keyspace.borrow().snapshots(),
            self.host.keyspace.borrow().snapshots()
        );
        assert_eq!(self.replica.0.floor(), self.engine.floor());
    }

    fn check_key(&mut self, key: Name) {
        // Looking must not make the engine notice what it would otherwise have missed.
        let paused = mem::replace(&mut self.host.paused, true);
        let view = self
            .engine
            .turn(&mut self.host)
            .info(
                key_ref(&key),
                Info {
                    count: usize::MAX,
                    owner: None,
                },
            )
            .unwrap();
        self.host.paused = paused;

        let holders = view.holders.iter().map(|it| {
            (
                &it.owner,
                it.grant.token,
                it.grant.holds,
                (it.grant.limit, it.grant.weight),
                it.grant.deadline,
                it.ephemeral,
            )
        });
        let expected = self.model.holders(key).map(|it| {
            (
                &it.owner,
                it.token,
                it.holds,
                (it.limit, it.weight),
                it.deadline,
                it.binding.is_some(),
            )
        });
        assert_eq!(Vec::from_iter(holders), Vec::from_iter(expected));
        let weight = view
            .holders
            .iter()
            .map(|it| u64::from(it.grant.weight))
            .sum();
        assert!(
            view.holders
                .iter()
                .all(|holder| holder.grant.limit.allows(weight)),
            "a limit is exceeded"
        );

        let waiters = view
            .waiters
            .iter()
            .map(|waiter| (&waiter.owner, waiter.share));
        let expected = self
            .model
            .queue(key)
            .map(|at| (&self.model.places[at].owner, self.model.places[at].share));
        assert_eq!(Vec::from_iter(waiters), Vec::from_iter(expected));
        assert_eq!(
            (view.holder_count, view.waiter_count),
            (view.holders.len(), view.waiters.len())
        );
    }

    fn replay_stream(&mut self) {
        let (engine, host) = &mut self.replica;
        // As on a real replica, only the primary's word expires a key.
        host.wall.0 = 0;
        for entry in mem::take(&mut self.host.keyspace.borrow_mut().stream) {
            match entry {
                Entry::Record { key, owner, record } => {
                    let change = record::decode(&owner, &record).unwrap();
                    engine.replay(&mut host.open(key_ref(&key)).unwrap(), change);
                }
                Entry::Command(line) => {
                    let words: Vec<_> = line
                        .strip_prefix("RELEASE ")
                        .unwrap()
                        .split(' ')
                        .map(str::as_bytes)
                        .collect();
                    let (key, request) = Release::parse(words.into_iter()).unwrap();
                    let options = (request.after, request.bar);
                    assert_eq!(options, (None, None), "an older release would skip it");
                    engine.replay_release(&mut host.open(key_ref(&key[0])).unwrap(), &request);
                }
                Entry::Delete(key) => host.keyspace.borrow_mut().delete(key),
                Entry::Rename(from, to) => host.keyspace.borrow_mut().rename(from, to),
            }
        }
    }
}
