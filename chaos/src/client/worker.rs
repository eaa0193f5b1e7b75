//! One piece of work under a lock: acquire, renew or re-enter, write to the register, release.
//!
//! A worker believes that it holds for exactly as long as the command reference allows.

use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::{Connection, Reply};
use rand::{random_bool, random_range};

use super::briefing::{Briefing, Workload};
use super::job::{Habit, Job, Pace};
use super::router::{Exchange, Router};
use crate::history::{Answer, FencedWrite, Grant, MS, Micros, Span, Turn, now};

/// Takes a write unless a higher token has written. Replies with its number and its fate.
const REGISTER: &str = "
    local arrival = redis.call('INCR', 'arrivals')
    if tonumber(ARGV[1]) < tonumber(redis.call('GET', KEYS[1]) or 0) then return {arrival, 0} end
    redis.call('SET', KEYS[1], ARGV[1])
    return {arrival, 1}";

pub struct Worker<'a> {
    workload: Workload,
    router: Router<'a>,
    register: Connection,
    register_port: u16,
}

impl<'a> Worker<'a> {
    pub fn new(briefing: &'a Briefing, loyal: bool) -> Self {
        Self {
            workload: briefing.workload,
            router: Router::new(briefing, loyal),
            register: Connection::open(briefing.register),
            register_port: briefing.register,
        }
    }

    /// Does one job, and returns a turn for each of its keys.
    pub fn take_turn(&mut self, habit: Habit) -> Vec<Turn> {
        let longest_rest = match (self.workload, habit) {
            (Workload::Busy, _) => 30 * MS,
            (Workload::Paced, Habit::Contend) => 120 * MS,
            (Workload::Paced, _) => 400 * MS,
        };
        pause(random_range(0..longest_rest));
        self.router.look_around();
        let job = Job::random(habit, self.workload);
        let asked = self.router.call(job.tag, &job.acquire_command());
        let answers = match &asked.reply {
            Some(Reply::Nil) if job.keys.len() == 1 && !asked.doubtful => vec![Answer::Busy],
            Some(Reply::Nil) | None => vec![Answer::Inconclusive; job.keys.len()],
            Some(reply) => {
                let mut grants = self.accept(&job, &asked, reply);
                self.work(&job, &mut grants);
                grants.into_iter().map(Answer::Granted).collect()
            }
        };
        let setbacks = self.router.take_setbacks();
        let turn = |(key, answer): (&String, Answer)| Turn {
            key: key.clone(),
            owner: job.owner.clone(),
            limit: job.limit,
            weight: job.weight,
            asked: asked.span,
            queued: job.wait_ms > 0,
            doubtful: asked.doubtful,
            answer,
            finished: now(),
            setbacks: setbacks.clone(),
        };
        job.keys.iter().zip(answers).map(turn).collect()
    }

    fn accept(&mut self, job: &Job, asked: &Exchange, reply: &Reply) -> Vec<Grant> {
        let replies = match job.keys.len() {
            1 => vec![reply.grant()],
            _ => reply.grants(),
        };
        let (node, confirmed) = (self.router.last_used(), self.router.confirm());
        let grant = |reply: &holdfast_testkit::Grant| {
            assert_eq!(reply.holds, 1, "a resent acquire counted twice");
            let kept_until = safe_until(asked, reply.waited_ms + reply.ttl_ms);
            let earliest = match asked.doubtful {
                true => asked.span.start,
                false => safe_until(asked, reply.waited_ms).max(asked.last_sent),
            };
            Grant {
                token: reply.token,
                node,
                made: Span::new(earliest, asked.span.end),
                believed: confirmed.then(|| Span::new(now(), kept_until)),
                kept_until,
                found_held: Vec::new(),
                found_gone: None,
                released: None,
                write: None,
                kept_by_renewing: None,
            }
        };
        replies.iter().map(grant).collect()
    }

    fn work(&mut self, job: &Job, grants: &mut [Grant]) {
        if let Some(believed) = grants[0].believed {
            match job.pace {
                Pace::Quick => pause(random_range(0..2 * MS)),
                Pace::Long => self.work_in_steps(job, grants),
                Pace::Oversleeping => pause(believed.end - now() + 300 * MS),
                Pace::Silent => return,
                Pace::Persistent => {
                    let kept = self.keep_renewing(job, &mut grants[0]);
                    grants[0].kept_by_renewing = Some(kept);
                }
            }
        }
        for (key, grant) in job.keys.iter().zip(grants) {
            // Tokens order exclusive holders only.
            if job.limit == 1 && grant.believed.is_some() {
                grant.write = self.write(key, grant.token);
            }
            self.release(job, key, grant);
        }
    }

    fn work_in_steps(&mut self, job: &Job, grants: &mut [Grant]) {
        for _ in 0..4 {
            pause(25 * MS);
            for (key, grant) in job.keys.iter().zip(&mut *grants) {
                if !self.extend(job, key, grant) {
                    // A client that cannot renew may work on for as long as it was promised.
                    return pause(grant.believed.map_or(0, |believed| believed.end - now()));
                }
            }
        }
    }

    /// Tells whether every renewal succeeded before the lease ran out. It stops only after one has,
    /// so it cannot slip out during a failover.
    fn keep_renewing(&mut self, job: &Job, grant: &mut Grant) -> bool {
        (0..random_range(5..15)).all(|_| {
            pause(200 * MS);
            let deadline = grant.kept_until;
            while !self.extend(job, &job.keys[0], grant) {
                if grant.found_gone.is_some() || now() > deadline {
                    return false;
                }
            }
            now() <= deadline
        })
    }

    /// Renews or re-enters, and tells whether that can be relied on.
    fn extend(&mut self, job: &Job, key: &str, grant: &mut Grant) -> bool {
        let command = match random_bool(0.7) {
            true => format!("LOCK.RENEW {key} {} {}", job.owner, job.lease_ms),
            false => format!("LOCK.ACQUIRE {key} {} HOLDS 2", job.terms()),
        };
        let command = format!("{command} TOKEN {}", grant.token);
        let exchange = self.router.call(job.tag, &command);
        let ttl_ms = match &exchange.reply {
            None => return false,
            Some(Reply::Error { .. }) => {
                grant.found_gone = Some(exchange.span);
                stop_believing(grant);
                return false;
            }
            Some(Reply::Int(ttl_ms)) => *ttl_ms,
            Some(reentry) => {
                let reentry = reentry.grant();
                assert_eq!((reentry.token, reentry.holds), (grant.token, 2));
                reentry.ttl_ms
            }
        };
        grant.found_held.push(exchange.span);
        grant.kept_until = grant.kept_until.max(safe_until(&exchange, ttl_ms));
        let confirmed = self.router.confirm();
        if confirmed && let Some(believed) = &mut grant.believed {
            believed.end = grant.kept_until;
        }
        confirmed
    }

    /// Gives nothing if the reply is missed, as when SIGSTOP interrupts the reading of it.
    fn write(&mut self, key: &str, token: i64) -> Option<FencedWrite> {
        let token = token.to_string();
        let Ok(reply) = self.register.try_call(["EVAL", REGISTER, "1", key, &token]) else {
            self.register = Connection::open(self.register_port);
            return None;
        };
        Some(FencedWrite {
            arrival: reply.items()[0].int(),
            taken: reply.items()[1] == 1,
        })
    }

    fn release(&mut self, job: &Job, key: &str, grant: &mut Grant) {
        stop_believing(grant);
        let command = format!(
            "LOCK.RELEASE {key} {} HOLDS 0 TOKEN {}",
            job.owner, grant.token
        );
        let exchange = self.router.call(job.tag, &command);
        if exchange.doubtful {
            grant.kept_until = grant.kept_until.min(exchange.span.start);
        }
        match exchange.reply {
            None => {}
            Some(Reply::Error { .. }) => {
                grant.found_gone = grant.found_gone.or(Some(exchange.span))
            }
            Some(holds_left) => {
                assert_eq!(holds_left, 0);
                grant.released = Some(exchange.span);
            }
        }
    }
}

/// The rule of the command reference: the time of sending, plus what the reply says, less 1 ms.
fn safe_until(exchange: &Exchange, ms: i64) -> Micros {
    exchange.last_sent + (ms - 1) * MS
}

fn stop_believing(grant: &mut Grant) {
    if let Some(believed) = &mut grant.believed {
        believed.end = believed.end.min(now());
    }
}

fn pause(time: Micros) {
    sleep(Duration::from_micros(time.try_into().unwrap_or(0)));
}
