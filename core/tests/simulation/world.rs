//! Runs each command on the engine and on the model, and compares their replies.

use std::collections::BTreeMap;
use std::mem;

use holdfast_core::syntax::{Acquire, Break, Claim, Observe, Release, Renew};
use holdfast_core::{
    Answer, ClientId, Engine, Error, Host, Limit, Millis, Monotonic, Response, Turn, UnixMs,
};
use rand::prelude::*;

use crate::majority::Group;
use crate::model::{Decision, Expected, Model, Request};
use crate::support::fake::{FakeHost, MAX_LEASE, Name, key_ref};

pub const KEYS: [Name; 3] = *b"xyz";
pub const KEEP_PLACE: Millis = Millis(2_000);

pub struct World {
    pub rng: SmallRng,
    pub engine: Engine,
    pub host: FakeHost,
    pub model: Model,
    pub replica: (Engine, FakeHost),
    pub group: Group,
    pub idle: Vec<ClientId>,
    /// Woken, with the reply not yet sent.
    pub woken: Vec<ClientId>,
    pub last_client: u64,
    pub history: Vec<String>,
    pub grace_until: UnixMs,
    /// A change that the server does not announce may go unnoticed until then.
    pub noticed_by: Monotonic,
    /// The waits with DETECT that no tick has looked at yet.
    pub unsearched: Vec<ClientId>,
    /// The requests that the engine has still to answer, of a place that was granted or cancelled.
    pub joined: Vec<Request>,
    pub endings: BTreeMap<&'static str, u64>,
    verbose: bool,
}

pub fn code(error: &Error) -> &'static str {
    let codes = [
        "LOCKED",
        "NOTHELD",
        "WRONGMODE",
        "DEADLOCK",
        "TRYAGAIN",
        "WRONGTYPE",
        "NOQUORUM",
        "ERR",
    ];
    codes
        .into_iter()
        .find(|code| error.to_string().starts_with(code))
        .unwrap_or_else(|| panic!("{error}"))
}

impl World {
    pub fn new(seed: u64, verbose: bool) -> Self {
        let mut world = Self {
            rng: SmallRng::seed_from_u64(seed),
            engine: Engine::default(),
            host: FakeHost::blank(),
            model: Model::default(),
            replica: (Engine::default(), FakeHost::blank()),
            group: Group::default(),
            idle: Vec::new(),
            woken: Vec::new(),
            last_client: 0,
            history: Vec::new(),
            grace_until: UnixMs(0),
            noticed_by: Monotonic(0),
            unsearched: Vec::new(),
            joined: Vec::new(),
            endings: BTreeMap::new(),
            verbose,
        };
        if world.rng.random_bool(0.4) {
            world.add_members();
        }
        world.host.recover();
        world.finish_recovery();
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
        let in_grace = self.host.wall.millis() < self.grace_until;
        if mem::replace(&mut self.model.in_grace, in_grace) && !in_grace {
            // The alarm for its end is rounded up.
            self.noticed_by = self.noticed_by.max(self.host.monotonic + Millis(1));
        }
        self.model.gate_is_shut = self.group.shuts_gate();
    }

    /// One turn, followed by the notices that the server raised during it.
    pub fn turn<T>(&mut self, work: impl FnOnce(&mut Turn<'_, FakeHost>) -> T) -> T {
        let result = work(&mut self.engine.turn(&mut self.host));
        self.group.last_entry = self.host.pending;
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
        let args = words[1..].iter().copied();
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
                let expected = self.model_renew(key, request, right_type);
                let reply = self.turn(|turn| turn.renew(name, &request, Some(client)));
                self.judge_change(client, reply, expected.map(Answer::TimeLeft), true);
            }
            b"RELEASE" => {
                let request = Release::parse(args).unwrap().1;
                let bar = self.host.monotonic + request.bar.unwrap_or_default();
                (self.model.bars).push((key, request.claim.owner.to_vec(), bar));
                let holds = self.model.grant_of(key, request.claim.owner).is_some();
                let reply = self.turn(|turn| turn.release(name, &request, Some(client)));
                let expected = right_type.and_then(|()| self.model_release(key, request));
                self.judge_change(client, reply, expected.map(Answer::Released), holds);
            }
            b"OBSERVE" => self.observe(client, key, Observe::parse(args).unwrap().1),
            b"DOWNGRADE" => {
                let claim = Claim::parse(args).unwrap().1;
                let expected = right_type
                    .and_then(|()| self.model.claim(key, claim))
                    .map(|held| held.limit = Limit::SHARED);
                let reply = self.turn(|turn| turn.downgrade(name, claim, Some(client)));
                self.judge_change(client, reply, expected.map(|()| Answer::Downgraded), true);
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
                let broken = Vec::from_iter(broken.map(|held| (held.owner, held.token)));
                let writes = !broken.is_empty();
                let reply = self.turn(|turn| turn.break_lock(name, target, Some(client)));
                let expected = right_type.and(Ok(Answer::Broken(broken)));
                self.judge_change(client, reply, expected, writes);
            }
        }
        self.judge_wakes();
    }

    fn judge_change(
        &mut self,
        client: ClientId,
        reply: Result<Response, Error>,
        expected: Expected<Answer>,
        writes: bool,
    ) {
        let is_idle = match &expected {
            Ok(answer) => *answer == Answer::Broken(Vec::new()),
            Err(code) => *code == "NOTHELD",
        };
        let expected = match expected {
            _ if is_idle && self.model.gate_is_shut => Err("NOQUORUM"),
            expected => expected.map(Some),
        };
        let reply = match reply {
            Err(Error::NotHeld(why)) => Ok(Response::Now(Answer::NotHeld(why))),
            reply => reply,
        };
        let must_hold = writes || is_idle;
        let reply = match reply.map(|response| self.take_answer(client, response, must_hold)) {
            Ok(Some(Answer::NotHeld(_))) => Err("NOTHELD"),
            reply => reply.map_err(|error| code(&error)),
        };
        assert_eq!(reply, expected);
    }

    fn judge_acquire(
        &mut self,
        keys: Vec<Name>,
        acquire: Acquire<'_>,
        client: ClientId,
        reply: Result<Response, Error>,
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
        let reply = reply.and_then(|response| match self.take_answer(client, response, true) {
            Some(Answer::NotHeld(why)) => Err(Error::NotHeld(why)),
            answer => Ok(answer),
        });
        match (reply, expected) {
            (Ok(Some(Answer::Granted(grants))), Ok(Decision::Grant)) => {
                self.model
                    .grant(&request, &grants, self.host.wall.millis(), None)
            }
            (Ok(None), Ok(Decision::Wait)) => {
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

    /// `None` if the client waits. The answer to a write is held, if there are members and it can be.
    fn take_answer(
        &mut self,
        client: ClientId,
        response: Response,
        writes: bool,
    ) -> Option<Answer> {
        match (response, self.model.has_members && self.host.may_block) {
            (Response::Waiting, _) => None,
            (Response::Now(answer), may_hold) if !(may_hold && writes) => Some(answer),
            (Response::Held(answer), true) => {
                self.idle.retain(|&idle| idle != client);
                self.host.held.insert(client, self.group.last_entry);
                self.note_held(client);
                Some(answer)
            }
            (response, _) => panic!("{response:?} is unexpected"),
        }
    }

    fn model_renew(
        &mut self,
        key: Name,
        request: Renew<'_>,
        right_type: Expected<()>,
    ) -> Expected<Millis> {
        right_type?;
        if self.model.has_members && !self.host.may_block
            || request.lease > MAX_LEASE && !request.clamp
        {
            return Err("ERR");
        }
        if self.model.gate_is_shut {
            return Err("NOQUORUM");
        }
        let (held, now) = (
            self.model.claim(key, request.claim)?,
            self.host.wall.millis(),
        );
        held.deadline = held.deadline.max(now + request.lease.min(MAX_LEASE));
        let deadline = held.deadline;
        Ok(self.model.ttl(deadline, now))
    }

    fn model_release(
        &mut self,
        key: Name,
        Release {
            claim,
            holds,
            after,
            ..
        }: Release<'_>,
    ) -> Expected<u32> {
        if let Ok(held) = self.model.claim(key, claim) {
            held.holds = holds.map_or(held.holds - 1, |holds| holds.min(held.holds));
            let left = held.holds;
            if left == 0 {
                held.deadline = self.host.wall.millis() + after.unwrap_or_default();
                held.binding = None;
                self.age_model();
            }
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
}
