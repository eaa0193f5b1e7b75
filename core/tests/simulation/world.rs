//! Runs each command on the engine and on the model, and checks what must hold after every step.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use holdfast_core::format::record;
use holdfast_core::syntax::{Acquire, Break, Claim, Info, Release, Renew};
use holdfast_core::{
    Acquired, Busy, ClientId, Engine, Error, Host, Limit, Millis, Moment, Outcome, Turn,
};
use rand::prelude::*;

use crate::fake::{Entry, FakeHost, Name, key_ref};
use crate::model::{Decision, Expected, Model, Request};

pub const KEYS: [Name; 3] = *b"xyz";
pub const KEEP_PLACE: Millis = Millis(2_000);

pub struct World {
    pub rng: SmallRng,
    pub engine: Engine,
    pub host: FakeHost,
    pub model: Model,
    replica: (Engine, FakeHost),
    pub idle: Vec<ClientId>,
    /// Woken, with the reply not yet sent.
    pub woken: Vec<ClientId>,
    pub last_client: u64,
    pub history: Vec<String>,
    pub grace_ends: Moment,
    /// A change that the server does not announce may go unnoticed until then.
    pub noticed_by: Moment,
    /// After a RENAME onto a key, a wait may learn that its grant there is gone only at its own grant.
    pub renamed: bool,
    /// The waits with DETECT that no tick has looked at yet.
    unsearched: Vec<ClientId>,
    /// The requests that the engine has still to answer, of a place that was granted or cancelled.
    joined: Vec<Request>,
    pub endings: BTreeMap<&'static str, u64>,
    verbose: bool,
}

fn code(error: &Error) -> &'static str {
    let codes = [
        "LOCKED",
        "NOTHELD",
        "WRONGMODE",
        "DEADLOCK",
        "TRYAGAIN",
        "WRONGTYPE",
    ];
    codes
        .into_iter()
        .find(|code| error.to_string().starts_with(code))
        .unwrap_or_else(|| panic!("{error}"))
}

impl World {
    pub fn new(seed: u64, verbose: bool) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let grace = Millis(*[0, 0, 250].choose(&mut rng).unwrap());
        let mut world = Self {
            rng,
            engine: Engine::new(Moment(0)),
            host: FakeHost::new(grace),
            model: Model::default(),
            replica: (Engine::new(Moment(0)), FakeHost::new(grace)),
            idle: Vec::new(),
            woken: Vec::new(),
            last_client: 0,
            history: Vec::new(),
            grace_ends: Moment(0) + grace,
            noticed_by: Moment(0),
            renamed: false,
            unsearched: Vec::new(),
            joined: Vec::new(),
            endings: BTreeMap::new(),
            verbose,
        };
        world.age_model();
        world
    }

    pub fn log(&self, line: impl FnOnce() -> String) {
        if self.verbose {
            println!("{:>9} us  {}", self.host.monotonic.0, line());
        }
    }

    pub fn count(&mut self, ending: &'static str) {
        *self.endings.entry(ending).or_default() += 1;
    }

    pub fn age_model(&mut self) {
        self.model
            .held
            .retain(|held| self.host.wall.millis() < held.deadline);
        self.model.in_grace = self.host.monotonic < self.grace_ends;
    }

    /// One turn, followed by the notices that the server raised during it.
    pub fn turn<T>(&mut self, work: impl FnOnce(&mut Turn<'_, FakeHost>) -> T) -> T {
        let result = work(&mut self.engine.turn(&mut self.host));
        let notices = mem::take(&mut self.host.keyspace.borrow_mut().notices);
        notices
            .into_iter()
            .for_each(|notice| self.engine.turn(&mut self.host).notice(notice));
        result
    }

    pub fn command(&mut self, client: ClientId, line: &str, may_block: bool) {
        self.log(|| format!("{client:?}: {line}"));
        line.clone_into(&mut self.host.keyspace.borrow_mut().running_command);
        let words: Vec<_> = line.split(' ').map(str::as_bytes).collect();
        let (args, now) = (words[1..].iter().copied(), self.host.wall.millis());
        let key = words[1][0];
        self.host.may_block = may_block;
        let name = key_ref(&key);
        let right_type = if self.host.other_type.contains(&key) {
            Err("WRONGTYPE")
        } else {
            Ok(())
        };
        match words[0] {
            b"ACQUIRE" => {
                let request = Acquire::parse(args).unwrap().1;
                let reply = self.turn(|turn| turn.acquire(name, &request, Some(client)));
                self.judge_acquire(vec![key], request, client, reply);
            }
            b"MACQUIRE" => {
                let (keys, request) = Acquire::parse_many(args).unwrap();
                let keys: Vec<_> = keys.iter().map(|key| key[0]).collect();
                let reply = self.turn(|turn| {
                    turn.acquire_all(
                        &Vec::from_iter(keys.iter().map(key_ref)),
                        &request,
                        Some(client),
                    )
                });
                self.judge_acquire(keys, request, client, reply);
            }
            b"RENEW" => {
                let request = Renew::parse(args).unwrap().1;
                let expected = right_type
                    .and_then(|()| self.model.claim(key, request.claim))
                    .map(|held| {
                        held.deadline = held.deadline.max(now + request.lease);
                        held.deadline.since(now)
                    });
                assert_eq!(
                    self.turn(|turn| turn.renew(name, &request))
                        .map_err(|error| code(&error)),
                    expected
                );
            }
            b"RELEASE" => {
                let request = Release::parse(args).unwrap().1;
                let reply = self
                    .turn(|turn| turn.release(name, &request))
                    .map_err(|error| code(&error));
                assert_eq!(
                    reply,
                    right_type.and_then(|()| self.model_release(key, request))
                );
            }
            b"DOWNGRADE" => {
                let claim = Claim::parse(args).unwrap().1;
                let expected = right_type
                    .and_then(|()| self.model.claim(key, claim))
                    .map(|held| held.limit = Limit::SHARED);
                assert_eq!(
                    self.turn(|turn| turn.downgrade(name, claim))
                        .map_err(|error| code(&error)),
                    expected
                );
            }
            _ => {
                let target = Break::parse(args).unwrap().1;
                let broken = self.model.held.extract_if(.., |held| {
                    held.key == key
                        && match target {
                            Break::Token(token) => held.token == token,
                            Break::Owner(owner) => held.owner == owner,
                            Break::All => true,
                        }
                });
                let expected =
                    right_type.and(Ok(broken.map(|held| (held.owner, held.token)).collect()));
                assert_eq!(
                    self.turn(|turn| turn.break_lock(name, target))
                        .map_err(|error| code(&error)),
                    expected
                );
            }
        }
        self.judge_wakes();
    }

    fn judge_acquire(
        &mut self,
        keys: Vec<Name>,
        acquire: Acquire<'_>,
        client: ClientId,
        reply: Result<Acquired, Error>,
    ) {
        // An acquire serves the queues before it is itself decided.
        self.judge_wakes();
        self.log(|| format!("  -> {reply:?}"));
        let since = self.host.monotonic;
        let request = Request {
            client,
            owner: acquire.owner.to_vec(),
            keys,
            terms: acquire.terms,
            since,
            relies_on: Vec::new(),
        };
        let wrong_type = request
            .keys
            .iter()
            .any(|key| self.host.other_type.contains(key));
        let expected = if wrong_type {
            Err("WRONGTYPE")
        } else {
            self.model.acquire(request.clone(), self.host.may_block)
        };
        match (reply, expected) {
            (Ok(Acquired::Granted(grants)), Ok(Decision::Grant)) => {
                self.model
                    .grant(&request, &grants, self.host.wall.millis(), None)
            }
            (Ok(Acquired::Parked), Ok(Decision::Wait)) => {
                self.idle.retain(|&idle| idle != client);
                self.unsearched
                    .extend(request.terms.detect.then_some(client));
            }
            (Err(error), Err(expected)) => assert_eq!(code(&error), expected),
            (reply, expected) => panic!(
                "{reply:?}, but the model says {:?}\n{:#?}",
                expected.err(),
                self.model
            ),
        }
    }

    fn model_release(&mut self, key: Name, Release { claim, holds }: Release<'_>) -> Expected<u32> {
        if let Ok(held) = self.model.claim(key, claim) {
            held.holds = holds.map_or(held.holds - 1, |holds| holds.min(held.holds));
            let left = held.holds;
            self.model.held.retain(|held| held.holds > 0);
            return Ok(left);
        }
        let place = self
            .model
            .places
            .iter()
            .position(|place| place.owner == claim.owner && place.keys.contains(&key));
        let place = place.filter(|_| claim.token.is_none()).ok_or("NOTHELD")?;
        self.joined = self.model.places.remove(place).requests;
        Ok(0)
    }

    pub fn judge_wakes(&mut self) {
        for (client, outcome) in mem::take(&mut self.host.woken) {
            self.log(|| format!("  wake {client:?}: {outcome:?}"));
            let ending = self.judge_wake(client, outcome);
            self.count(ending);
            self.woken.push(client);
        }
        assert!(self.joined.is_empty(), "left unanswered: {:?}", self.joined);
    }

    fn judge_wake(&mut self, client: ClientId, outcome: Outcome) -> &'static str {
        let (now, moment) = (self.host.wall.millis(), self.host.monotonic);
        let place = self.model.place_of(client);
        let request = self
            .model
            .requests()
            .chain(&self.joined)
            .find(|request| request.client == client);
        let request = request.expect("a wait ends only once").clone();
        let first_joined = self.joined.first().map(|joined| joined.client);
        self.joined.retain(|joined| joined.client != client);
        let any_key = |keys: &BTreeSet<Name>| request.keys.iter().any(|key| keys.contains(key));

        let error = match outcome {
            Ok(grants) => {
                if let Some(at) = place {
                    let place = &self.model.places[at];
                    assert!(
                        self.model.admissible(at, &place.keys, place.limit),
                        "granted out of turn, or past a limit"
                    );
                    assert_eq!(
                        place.requests[0].client, client,
                        "joined requests go in order"
                    );
                    self.joined = self.model.places.remove(at).requests.split_off(1);
                } else {
                    assert_eq!(first_joined, Some(client), "joined requests go in order");
                }
                assert!(!self.model.has_lost_a_grant(&request));
                self.model
                    .grant(&request, &grants, now, Some(moment.since(request.since)));
                return "granted";
            }
            Err(Error::Busy(Busy::Cancelled(_))) => {
                assert!(place.is_none(), "nobody cancelled it");
                return "cancelled";
            }
            Err(Error::Busy(_)) => {
                assert!(
                    request.since + request.terms.wait <= moment,
                    "timed out early"
                );
                self.model.leave(client, Some(moment + KEEP_PLACE));
                return "timed out";
            }
            Err(error) => code(&error),
        };
        let allowed = match error {
            "DEADLOCK" => self.closed_a_cycle(client, place.unwrap()),
            "NOTHELD" => self.model.has_lost_a_grant(&request),
            "WRONGTYPE" => any_key(&self.host.other_type),
            "TRYAGAIN" => {
                any_key(&self.host.moved) || place.is_some_and(|at| self.is_its_own_holder(at))
            }
            _ => false,
        };
        assert!(allowed, "{error} has no cause in {:#?}", self.model);
        if let Some(at) = place {
            let faulty = |key| self.host.other_type.contains(key) || self.host.moved.contains(key);
            if error != "DEADLOCK"
                && (self.model.places[at].keys.iter().any(faulty) || self.is_its_own_holder(at))
            {
                // A place that its own key fails is not kept.
                self.model.places[at].kept_until = None;
            }
            self.model.leave(client, None);
        }
        error
    }

    /// The cycle must not need any wait that came after this one.
    fn closed_a_cycle(&self, client: ClientId, place: usize) -> bool {
        let position = self.unsearched.iter().rposition(|&other| other == client);
        position.is_some_and(|at| self.model.is_in_cycle(place, &self.unsearched[at + 1..]))
    }

    fn is_its_own_holder(&self, at: usize) -> bool {
        let place = &self.model.places[at];
        place
            .keys
            .iter()
            .any(|&key| self.model.grant_of(key, &place.owner).is_some())
    }

    /// Rings the alarms that are due, after which nobody who could be answered may be waiting.
    pub fn tick(&mut self) {
        let moment = self.host.monotonic;
        while self.engine.next_alarm().is_some_and(|due| due <= moment) {
            self.turn(|turn| turn.tick());
        }
        let undisturbed = self.host.woken.is_empty();
        self.judge_wakes();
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
        if self.host.paused || moment < self.noticed_by {
            return;
        }
        for (at, place) in self
            .model
            .places
            .iter()
            .enumerate()
            .filter(|(_, place)| !place.requests.is_empty())
        {
            assert!(
                !self.model.admissible(at, &place.keys, place.limit),
                "an admissible head waits: {place:?}"
            );
            assert!(
                place.keys.is_disjoint(&self.host.moved)
                    && place.keys.is_disjoint(&self.host.other_type)
            );
        }
        assert!(
            self.renamed
                || !self
                    .model
                    .requests()
                    .any(|request| self.model.has_lost_a_grant(request))
        );
    }

    pub fn check(&mut self) {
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
            .info(key_ref(&key), Info { count: usize::MAX })
            .unwrap();
        self.host.paused = paused;

        let holders = view.holders.iter().map(|it| {
            (
                &it.owner,
                it.grant.token,
                it.grant.holds,
                it.grant.limit,
                it.grant.deadline,
                it.ephemeral,
            )
        });
        let expected = self.model.holders(key).map(|it| {
            (
                &it.owner,
                it.token,
                it.holds,
                it.limit,
                it.deadline,
                it.binding.is_some(),
            )
        });
        assert_eq!(Vec::from_iter(holders), Vec::from_iter(expected));
        assert!(
            view.holders
                .iter()
                .all(|holder| holder.grant.limit.allows(view.holders.len())),
            "a limit is exceeded"
        );

        let waiters = view
            .waiters
            .iter()
            .map(|waiter| (&waiter.owner, waiter.limit));
        let expected = self
            .model
            .queue(key)
            .map(|at| (&self.model.places[at].owner, self.model.places[at].limit));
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
                    engine
                        .replay(&mut host.open(key_ref(&key)).unwrap(), change)
                        .unwrap();
                }
                Entry::Command(line) => {
                    let words: Vec<_> = line
                        .strip_prefix("RELEASE ")
                        .unwrap()
                        .split(' ')
                        .map(str::as_bytes)
                        .collect();
                    let (key, request) = Release::parse(words.into_iter()).unwrap();
                    engine
                        .replay_release(&mut host.open(key_ref(&key[0])).unwrap(), &request)
                        .unwrap();
                }
                Entry::Delete(key) => host.keyspace.borrow_mut().delete(key),
                Entry::Rename(from, to) => host.keyspace.borrow_mut().rename(from, to),
            }
        }
    }
}
