//! Clients, which go to any server that calls itself a primary, and lose some replies.

use std::mem;

use holdfast_core::syntax::{Acquire, Release, Renew};
use holdfast_core::{ClientId, Limit, Notice, Outcome, Response, Token};
use rand::prelude::*;

use crate::judge::{Belief, Tokens};
use crate::plan::TIMEOUT;
use crate::support::fake::{Name, key_ref};
use crate::world::{MS, NEVER, Time, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// With `HOLDS 1`, so it also repeats one whose reply was lost.
    Acquire {
        lease: u64,
        wait: u64,
    },
    Reenter {
        lease: u64,
    },
    Renew {
        lease: u64,
    },
    Release,
}

pub struct Request {
    pub server: usize,
    pub key: Name,
    pub command: Command,
    pub words: String,
    connection: ClientId,
    put_off_until: Option<Time>,
    /// The tokens that clients had been given when it was sent.
    pub earlier: Tokens,
    /// Any token above this is of a new grant.
    pub floor: Token,
    /// When the server decided it, and how.
    pub decision: Option<(Time, Outcome)>,
}

/// Each is one owner, and has one request at a time.
pub struct Client {
    pub belief: Option<Belief>,
    /// The lock that it is after.
    key: Name,
    pub request: Option<Request>,
    pub last_outcome: Option<Outcome>,
    /// When it next acts by itself, or gives up on its request.
    pub due: Time,
}

impl Default for Client {
    fn default() -> Self {
        Self {
            belief: None,
            key: b'x',
            request: None,
            last_outcome: None,
            due: NEVER,
        }
    }
}

/// `y` has readers and a writer, and `z` is a semaphore.
pub fn limit_of(client: usize, key: Name) -> Limit {
    match key {
        b'y' if client > 0 => Limit::SHARED,
        b'z' => Limit::from_number(2),
        _ => Limit::EXCLUSIVE,
    }
}

impl World {
    /// Until then they act only when a test tells them to.
    pub fn let_clients_loose(&mut self) {
        self.clients.iter_mut().for_each(|it| it.due = self.now);
    }

    pub fn stop_clients(&mut self) {
        for client in 0..self.clients.len() {
            self.abandon(client);
            self.clients[client].due = NEVER;
        }
    }

    pub fn act(&mut self, client: usize) {
        self.abandon(client);
        self.clients[client].due = self.now + self.within(&[30, 100, 300, 300, 1_000]);
        let serves = |&at: &usize| self.serves(at);
        let primaries = Vec::from_iter((0..self.plan.servers).filter(serves));
        let Some(&server) = primaries.choose(&mut self.rng) else {
            return;
        };
        let (lease, wait) = (self.pick(self.plan.leases), self.pick(&[0, 0, 400]));
        let (now, key) = (self.now, self.pick(b"xxxyz"));
        let (renew, reenter) = (Command::Renew { lease }, Command::Reenter { lease });
        let as_holder = self.pick(&[renew, renew, reenter, Command::Release, Command::Release]);
        let state = &mut self.clients[client];
        let command = match state.belief {
            Some(belief) if now < belief.until + 200 * MS => as_holder,
            _ => {
                state.belief = None;
                if self.rng.random_bool(0.3) {
                    state.key = key;
                }
                Command::Acquire { lease, wait }
            }
        };
        self.send_request(client, server, self.clients[client].key, command);
    }

    pub fn serves(&self, at: usize) -> bool {
        self.is_awake(at) && self.servers[at].primary.is_none() && !self.is_sheltered(at)
    }

    /// For a test's script. Waits for the reply, and returns whether it was a success.
    pub fn ask(&mut self, client: usize, server: usize, key: Name, command: Command) -> bool {
        if !self.serves(server) {
            return false;
        }
        self.send_request(client, server, key, command);
        self.run_until(2_000 * MS, |it| it.clients[client].request.is_none());
        self.abandon(client);
        matches!(self.clients[client].last_outcome, Some(Ok(_)))
    }

    /// Asks for a key that nobody else wants.
    pub fn grants_within(&mut self, server: usize, millis: u64) -> bool {
        let (end, probe) = (self.now + millis * MS, self.clients.len());
        self.clients.push(Client::default());
        let mut is_granted = false;
        while !is_granted && self.now < end {
            let (lease, wait) = (300, 0);
            is_granted = self.ask(probe, server, b'p', Command::Acquire { lease, wait });
            self.run(100);
        }
        self.clients.pop();
        is_granted
    }

    pub fn send_request(&mut self, client: usize, server: usize, key: Name, command: Command) {
        let (name, belief) = (char::from(key), self.clients[client].belief);
        let token = || belief.expect("it holds a lock").token.0;
        let mode = match limit_of(client, key) {
            Limit::EXCLUSIVE => "",
            Limit::SHARED => " SHARED",
            _ => " SHARED LIMIT 2",
        };
        let words = match command {
            Command::Acquire { lease, wait } => {
                format!("{name} {client} {lease} WAIT {wait} HOLDS 1{mode}")
            }
            Command::Reenter { lease } => {
                format!("{name} {client} {lease} HOLDS 2 TOKEN {}{mode}", token())
            }
            Command::Renew { lease } => format!("{name} {client} {lease} TOKEN {}", token()),
            Command::Release => format!("{name} {client} HOLDS 0 TOKEN {}", token()),
        };
        self.log(|| format!("client {client} to s{server}: {command:?} {name}"));
        let request = Request {
            server,
            key,
            command,
            words,
            connection: ClientId(self.next_serial()),
            put_off_until: Some(self.now + TIMEOUT.0 * MS),
            earlier: self.judge.tokens,
            floor: self.process(server).engine.floor(),
            decision: None,
        };
        let state = &mut self.clients[client];
        state.belief.take_if(|_| command == Command::Release);
        (state.request, state.last_outcome) = (Some(request), None);
        self.execute(client);
        self.finish_turn(server);
    }

    fn execute(&mut self, client: usize) {
        let (now, mut request) = (self.now, self.clients[client].request.take().unwrap());
        let process = self.process(request.server);
        process.host.may_put_off = request.put_off_until > Some(now);
        request.floor = process.engine.floor();
        let (words, name) = (
            Vec::from_iter(request.words.split(' ').map(str::as_bytes)).into_iter(),
            key_ref(&request.key),
        );
        let (mut turn, id) = (
            process.engine.turn(&mut process.host),
            Some(request.connection),
        );
        let response = match request.command {
            Command::Renew { .. } => turn.renew(name, &Renew::parse(words).unwrap().1, id),
            Command::Release => turn.release(name, &Release::parse(words).unwrap().1, id),
            _ => turn.acquire(name, &Acquire::parse(words).unwrap().1, id),
        };
        drop(turn);
        if response != Ok(Response::PutOff) {
            request.put_off_until = None;
        }
        match response {
            Ok(Response::Now(answer)) => return self.reply(client, request, Ok(answer)),
            Err(error) => return self.reply(client, request, Err(error)),
            Ok(Response::Held(answer)) => {
                process.host.held.insert(request.connection, None);
                request.decision = Some((now, Ok(answer)));
            }
            Ok(Response::Waiting | Response::PutOff) => {}
        }
        self.clients[client].request = Some(request);
    }

    fn reply(&mut self, client: usize, request: Request, outcome: Outcome) {
        let is_lost = self.clients[client].due != NEVER && self.rng.random_bool(0.1);
        let fate = if is_lost { "never hears" } else { "hears" };
        self.log(|| format!("  client {client} {fate} {outcome:?}"));
        if !is_lost {
            self.judge_reply(client, &request, &outcome);
            self.clients[client].last_outcome = Some(outcome);
        }
    }

    pub fn pass_on_replies(&mut self, at: usize) {
        let (now, host) = (self.now, &mut self.process(at).host);
        let (woken, verdicts) = (mem::take(&mut host.woken), mem::take(&mut host.verdicts));
        for client in 0..self.clients.len() {
            let Some(mut request) = self.clients[client].request.take_if(|it| it.server == at)
            else {
                continue;
            };
            let (id, process) = (request.connection, self.process(at));
            if let Some((_, outcome)) = woken.iter().find(|it| it.0 == id) {
                request.decision = Some((now, outcome.clone()));
            }
            if let Some((_, outcome)) = request.decision.clone()
                && !process.host.held.contains_key(&id)
            {
                process.notice(Notice::Delivered(id));
                let verdict = verdicts.iter().find(|it| it.0 == id);
                self.reply(
                    client,
                    request,
                    verdict.map_or(Ok(()), |it| it.1.clone()).and(outcome),
                );
                continue;
            }
            let is_ready = process.engine.readiness().is_ok();
            let reruns = (request.put_off_until).is_some_and(|until| is_ready || until <= now);
            self.clients[client].request = Some(request);
            if reruns {
                self.execute(client);
                return self.finish_turn(at);
            }
        }
    }

    /// The client closes its connection.
    fn abandon(&mut self, client: usize) {
        if let Some(request) = self.clients[client].request.take() {
            let process = self.process(request.server);
            process.host.held.remove(&request.connection);
            process.notice(Notice::ConnectionClosed(request.connection));
            process.notice(Notice::Abandoned(request.connection));
        }
    }

    pub fn drop_requests_at(&mut self, at: usize) {
        for client in &mut self.clients {
            client.request.take_if(|it| it.server == at);
        }
    }
}
