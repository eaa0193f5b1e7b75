//! A worker takes a lock, works under it, writes to the register, and records the turn.

use holdfast_conformance::Failure;
use holdfast_testkit::Connection;
use rand::random_range;

use super::calls::{Calls, Exchange, pause};
use super::job::{Habit, Job, Pace};
use super::session::Session;
use super::setting::Setting;
use crate::history::{Answer, FencedWrite, Grant, MS, Span, Turn, now};

/// A driver may release a grant whose name is used again, so names come round long after a lease.
const NAMES: usize = 1000;

/// Takes a write unless a higher token has written. Replies with its number and its fate.
const REGISTER: &str = "
    local arrival = redis.call('INCR', 'arrivals')
    if tonumber(ARGV[1]) < tonumber(redis.call('GET', KEYS[1]) or 0) then return {arrival, 0} end
    redis.call('SET', KEYS[1], ARGV[1])
    return {arrival, 1}";

pub struct Worker<'a> {
    setting: &'a Setting,
    habit: Habit,
    register: Connection,
    /// Sets this worker's names for its grants apart from those of the driver's other workers.
    prefix: u32,
    turns: usize,
}

impl<'a> Worker<'a> {
    pub fn new(setting: &'a Setting, habit: Habit) -> Self {
        Self {
            setting,
            habit,
            register: Connection::open(setting.register),
            prefix: rand::random(),
            turns: 0,
        }
    }

    /// Does one job, and returns a turn for each of its keys.
    pub fn take_turn(&mut self, session: &Session) -> Vec<Turn> {
        let longest_rest = match self.habit {
            Habit::Probe(_) => 80 * MS,
            Habit::Contend => 120 * MS,
            _ => 400 * MS,
        };
        pause(random_range(0..longest_rest));
        self.turns += 1;
        let job = &Job::random(self.habit, self.setting.workload);
        let name = &format!("{}-{}", self.prefix, self.turns % NAMES);
        let mut calls = Calls {
            session,
            job,
            name,
            failures: Vec::new(),
        };
        let asked = calls.call(job.order(name).into());
        // A client can also end a wait by its own clock, while the server is granting.
        let refused = asked.reply.error == Some(Failure::Busy) && job.wait_ms == 0 && !asked.resent;
        let answers = match asked.reply.error {
            None => self.hold(&mut calls, &asked),
            Some(_) if refused && job.keys.len() == 1 => vec![Answer::Busy],
            Some(_) => vec![Answer::Inconclusive; job.keys.len()],
        };
        let mut setbacks = session.resends(&job.keys, asked.span.start);
        setbacks.append(&mut calls.failures);
        let unnamed = || format!("{}:{name}", session.name);
        let turn = |(key, answer): (&String, Answer)| Turn {
            key: key.clone(),
            owner: asked.reply.owner.clone().unwrap_or_else(unnamed),
            limit: job.limit,
            weight: job.weight,
            asked: asked.span,
            queued: job.wait_ms > 0,
            doubtful: asked.resent || (asked.reply.error.is_some() && !refused),
            answer,
            finished: now(),
            setbacks: setbacks.clone(),
        };
        job.keys.iter().zip(answers).map(turn).collect()
    }

    fn hold(&mut self, calls: &mut Calls, asked: &Exchange) -> Vec<Answer> {
        let (job, reply) = (calls.job, &asked.reply);
        assert_eq!(reply.tokens.len(), job.keys.len());
        let mut grant = Grant {
            token: 0,
            made: asked.span,
            believed: Span::new(reply.at_us, reply.until_us),
            kept_until: reply.until_us,
            found_held: Vec::new(),
            found_gone: None,
            released: None,
            write: None,
            kept_by_renewing: None,
            lost_by_watchdog: false,
        };
        calls.work(&mut grant);
        let works_on_it = job.pace != Pace::Silent;
        let keys = job.keys.iter().zip(&reply.tokens);
        // Tokens order exclusive holders only.
        let write = |(key, &token): (&String, &i64)| {
            (
                token,
                (works_on_it && job.limit == 1).then(|| self.write(key, token)),
            )
        };
        let writes: Vec<_> = keys.map(write).collect();
        if works_on_it {
            calls.release(&mut grant);
        }
        let answer = |(token, write)| {
            Answer::Granted(Grant {
                token,
                write,
                ..grant.clone()
            })
        };
        writes.into_iter().map(answer).collect()
    }

    fn write(&mut self, key: &str, token: i64) -> FencedWrite {
        let reply = self
            .register
            .call(["EVAL", REGISTER, "1", key, &token.to_string()]);
        FencedWrite {
            arrival: reply.items()[0].int(),
            taken: reply.items()[1] == 1,
        }
    }
}
