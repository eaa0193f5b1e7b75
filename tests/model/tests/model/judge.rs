//! What clients may rely on. It knows only what they have been told, and when.

use std::panic;

use holdfast_core::journal::Id;
use holdfast_core::{Answer, Error, Limit, Outcome, Token};

use crate::clients::{Command, Request, limit_of};
use crate::history::Told;
use crate::support::fake::Name;
use crate::world::{MS, Time, World};

/// Deadlines, and each shift of them, are whole milliseconds.
const ROUNDING: Time = 5 * MS;

/// A broken promise of safety. It unwinds the run.
#[derive(Debug)]
pub struct Violation(pub String);

#[derive(Clone, Copy, Debug)]
pub struct Belief {
    key: Name,
    pub token: Token,
    pub until: Time,
}

/// The highest that clients have been given.
#[derive(Clone, Copy, Default)]
pub struct Tokens {
    of_any_key: Token,
    group: Option<Id>,
    /// Of exclusive grants and of all, for `x`, `y`, `z` and any other key.
    by_key: [(Token, Token); 4],
}

#[derive(Default)]
pub struct Judge {
    pub tokens: Tokens,
    pub told: Vec<Told>,
}

fn slot(key: Name) -> usize {
    b"xyz".iter().position(|&it| it == key).unwrap_or(3)
}

impl World {
    pub fn violate(&self, what: String) -> ! {
        self.log(|| format!("VIOLATION: {what}"));
        panic::resume_unwind(Box::new(Violation(what)))
    }

    pub fn judge_reply(&mut self, client: usize, request: &Request, outcome: &Outcome) {
        let (key, old) = (request.key, self.clients[client].belief);
        let (token, ttl) = match outcome {
            Ok(Answer::Granted(grants)) => (grants[0].token, grants[0].ttl),
            Ok(Answer::TimeLeft(ttl)) => (old.expect("it renewed").token, *ttl),
            Err(Error::NotHeld(_)) | Ok(Answer::NotHeld(_))
                if request.command != Command::Release =>
            {
                return self.judge_denial(old.expect("it gave a token"), request.server);
            }
            Err(Error::MaybeStale) => return self.count("doubted grants"),
            Err(Error::Unconfirmed) => return self.count("UNCONFIRMED"),
            _ => return,
        };
        self.count("grants and renewals");
        let status = self.status(request.server);
        if let Command::Acquire { .. } = request.command {
            self.judge_token(request, token, limit_of(client, key), status.group);
        }
        let decided_at = request.decision.as_ref().map_or(self.now, |it| it.0);
        if old.is_none_or(|it| it.token != token) {
            self.judge.told.push(Told(key, token, decided_at));
        }
        let until = (decided_at + ttl.0 * MS).saturating_sub(ROUNDING);
        self.clients[client].belief = Some(Belief {
            key,
            token,
            until: (old.filter(|it| it.token == token)).map_or(until, |it| it.until.max(until)),
        });

        let believes = |it: &Belief| it.key == key && self.now < it.until;
        let holders = (0..self.clients.len())
            .filter(|&it| self.clients[it].belief.as_ref().is_some_and(believes));
        let holders = Vec::from_iter(holders);
        if (holders.iter()).any(|&it| !limit_of(it, key).allows(holders.len() as u64)) {
            self.violate(format!("clients {holders:?} all hold {}", char::from(key)));
        }
    }

    /// A new grant's token is above all earlier ones. One that a client finds again is below none that
    /// it conflicts with.
    fn judge_token(&mut self, request: &Request, token: Token, limit: Limit, group: Option<Id>) {
        let (earlier, slot) = (request.earlier, slot(request.key));
        let least = match earlier.by_key[slot] {
            _ if token > request.floor => Token(earlier.of_any_key.0 + 1),
            (_, of_all) if limit == Limit::EXCLUSIVE => of_all,
            (of_exclusive, _) => of_exclusive,
        };
        if token < least {
            if earlier.group == group || !self.tokens_may_fall_in_a_new_group() {
                self.violate(format!("{token:?} comes after {least:?}"));
            }
            self.count("tokens that fell in a new group");
            self.judge.tokens = Tokens::default();
        }
        let tokens = &mut self.judge.tokens;
        if token > tokens.of_any_key {
            (tokens.of_any_key, tokens.group) = (token, group);
        }
        let (of_exclusive, of_all) = &mut tokens.by_key[slot];
        *of_all = token.max(*of_all);
        if limit == Limit::EXCLUSIVE {
            *of_exclusive = token.max(*of_exclusive);
        }
    }

    fn judge_denial(&mut self, belief: Belief, server: usize) {
        if belief.until <= self.now {
            return;
        }
        let process = self.process(server);
        if process.host.wall.millis() < process.grace_until {
            self.count("NOTHELD in a grace period");
        } else {
            self.violate(format!("s{server} denies {belief:?}"));
        }
    }
}
