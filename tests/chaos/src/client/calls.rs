//! The orders of one job, and what their replies tell of its grant.
//!
//! A worker believes that it holds for exactly as long as its client says that it may.

use std::thread::sleep;
use std::time::Duration;

use holdfast_conformance::{Failure, Order, Reply};
use rand::{random_bool, random_range};

use super::job::{Job, Pace};
use super::session::Session;
use crate::history::{Grant, MS, Micros, Setback, Span, now};

/// A client reports a loss by its own clock only this close to the deadline.
const WARNING: Micros = 1000 * MS;

pub struct Calls<'a> {
    pub session: &'a Session,
    pub job: &'a Job,
    /// The driver's name for the grant.
    pub name: &'a str,
    pub failures: Vec<Setback>,
}

pub struct Exchange {
    pub reply: Reply,
    pub span: Span,
    /// So an attempt may have run without being answered.
    pub resent: bool,
}

impl Calls<'_> {
    pub fn call(&mut self, order: Order) -> Exchange {
        let start = now();
        let reply = self.session.driver.call(order);
        if let Some(failure @ (Failure::Unavailable | Failure::Refused)) = reply.error {
            self.failures.push(Setback {
                at: reply.at_us,
                cause: reply.message.clone(),
                unexpected: failure == Failure::Refused,
            });
        }
        Exchange {
            span: Span::new(start, reply.at_us),
            resent: !self.session.resends(&self.job.keys, start).is_empty(),
            reply,
        }
    }

    pub fn work(&mut self, grant: &mut Grant) {
        match self.job.pace {
            Pace::Quick => pause(random_range(0..2 * MS)),
            Pace::Long => self.work_in_steps(grant),
            Pace::Oversleeping => pause(grant.believed.end - now() + 300 * MS),
            Pace::Silent => {}
            Pace::Persistent => grant.kept_by_renewing = Some(self.keep_renewing(grant)),
            Pace::Watched => self.leave_it_to_the_watchdog(grant),
        }
    }

    fn work_in_steps(&mut self, grant: &mut Grant) {
        for _ in 0..4 {
            pause(25 * MS);
            let outcome = match random_bool(0.7) {
                true => self.renew(grant),
                false => self.reenter(grant),
            };
            if outcome.is_some() {
                // A holder that cannot renew may work on for as long as it was promised.
                return pause(grant.believed.end - now());
            }
        }
    }

    /// Tells whether it kept the lock. It stops only after a renewal that succeeded, so it cannot
    /// slip out during a failover.
    fn keep_renewing(&mut self, grant: &mut Grant) -> bool {
        (0..random_range(5..15)).all(|_| {
            loop {
                pause(200 * MS);
                match self.renew(grant) {
                    Some(Failure::Unavailable) if now() < grant.believed.end => {}
                    failure => return failure.is_none(),
                }
            }
        })
    }

    fn leave_it_to_the_watchdog(&mut self, grant: &mut Grant) {
        for _ in 0..random_range(10..30) {
            pause(200 * MS);
            let status = self.call(Order::Status { grant: self.name });
            if status.reply.lost {
                grant.lost_by_watchdog = true;
                // A holder is told at once, which was some time after the last look.
                let last_look = status.span.start - 200 * MS;
                grant.believed.end = grant.believed.end.min(last_look);
                return note_loss(grant, last_look, status.span.end);
            }
            extend(grant, &status.reply);
        }
    }

    fn renew(&mut self, grant: &mut Grant) -> Option<Failure> {
        let lease_ms = self.job.lease_ms;
        let exchange = self.call(Order::Renew {
            grant: self.name,
            lease_ms,
        });
        note_extension(grant, &exchange)
    }

    /// A client without nested holds renews instead.
    fn reenter(&mut self, grant: &mut Grant) -> Option<Failure> {
        let (hold, shared) = (&format!("{}-inner", self.name), self.job.limit > 1);
        let exchange = self.call(Order::Reenter {
            grant: self.name,
            hold,
            shared,
        });
        if exchange.reply.error == Some(Failure::Unsupported) {
            return self.renew(grant);
        }
        note_extension(grant, &exchange).or_else(|| {
            let left = self.call(Order::Release { grant: hold });
            if left.reply.error == Some(Failure::Lost) {
                note_loss(grant, left.span.start, left.span.end);
            }
            left.reply.error
        })
    }

    pub fn release(&mut self, grant: &mut Grant) {
        grant.believed.end = grant.believed.end.min(now());
        let Exchange {
            reply,
            span,
            resent,
        } = self.call(Order::Release { grant: self.name });
        match reply.error {
            None if !resent => grant.released = Some(span),
            Some(Failure::Lost) if !resent => note_loss(grant, span.start, span.end),
            _ => grant.kept_until = grant.kept_until.min(span.start),
        }
    }
}

fn note_extension(grant: &mut Grant, exchange: &Exchange) -> Option<Failure> {
    match exchange.reply.error {
        None => {
            grant.found_held.push(exchange.span);
            extend(grant, &exchange.reply);
        }
        Some(Failure::Lost) => note_loss(grant, exchange.span.start, exchange.span.end),
        Some(_) => {}
    }
    exchange.reply.error
}

fn extend(grant: &mut Grant, reply: &Reply) {
    grant.believed.end = grant.believed.end.max(reply.until_us);
    grant.kept_until = grant.believed.end;
}

/// The client learnt of the loss at some time in between.
fn note_loss(grant: &mut Grant, earliest: Micros, latest: Micros) {
    grant.believed.end = grant.believed.end.min(latest);
    if latest < grant.kept_until - WARNING {
        grant
            .found_gone
            .get_or_insert(Span::new(grant.made.start, latest));
    } else {
        // It may then give back what is left.
        grant.kept_until = grant.kept_until.min(earliest);
    }
}

pub fn pause(time: Micros) {
    sleep(Duration::from_micros(time.try_into().unwrap_or(0)));
}
