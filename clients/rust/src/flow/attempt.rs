//! An acquire that is under way. Unless it ends in a grant, it leaves nothing on the server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use event_listener::{Event, EventListener};
use redis::Value;

use super::call::{Answer, CANCEL_POLL, Call, Request};
use super::claims::Claim;
use super::grant::Grant;
use super::hold::Hold;
use super::link::Link;
use crate::error::{Error, Result};
use crate::event::EventKind;
use crate::rules::lease::{Lease, Opening};
use crate::rules::terms::Terms;

/// Token, holds, ttl-ms and waited-ms.
type GrantReply = (u64, u32, u64, u64);

/// How many times a withdrawal is repeated while the request that it is for goes unanswered.
const WITHDRAWALS: usize = 5;

pub struct Attempt {
    pub call: Call,
    /// Taken when the attempt ends.
    claim: Option<Claim<Grant>>,
    started_at: Instant,
}

impl Attempt {
    pub fn new(call: Call, claim: Claim<Grant>) -> Self {
        let (claim, started_at) = (Some(claim), Instant::now());
        Self {
            call,
            claim,
            started_at,
        }
    }

    pub async fn send(&mut self, terms: &Terms, wait_ends_at: Instant) -> Result<Hold> {
        let subject = Arc::clone(&self.call.subject);
        let request = |_| {
            // In one piece, because others may pass a waiter between two requests.
            let blocks_for = wait_ends_at.saturating_duration_since(Instant::now());
            let commands = vec![subject.acquire(terms, blocks_for)];
            Ok(Request {
                commands,
                blocks_for,
                queues: !blocks_for.is_zero(),
            })
        };
        let answer = self.call.send(request).await?;
        let replies: Vec<GrantReply> = match answer.replies[0] {
            Value::Nil => return Err(Error::Busy),
            _ if subject.keys.len() > 1 => answer.parse()?,
            _ => vec![answer.parse()?],
        };
        let Answer { sent_at, node, .. } = answer;
        let least = |field: fn(&GrantReply) -> u64| {
            Duration::from_millis(replies.iter().map(field).min().unwrap_or(0))
        };
        let (ttl, waited) = (least(|reply| reply.2), least(|reply| reply.3));
        let lease = Lease::new(
            *terms,
            Opening {
                sent_at,
                waited,
                ttl,
            },
            Instant::now(),
        );
        let tokens = replies.iter().map(|reply| reply.0).collect();
        let bound_link = self.call.link.take_if(|_| terms.linger.is_some());
        let claim = self.end(true).expect("an attempt ends once");
        let grant = Grant::start(&self.call.session, claim, tokens, lease, node, bound_link);
        Ok(Hold::new(grant))
    }

    /// Ends the attempt without a grant. If a request may have taken effect, it is withdrawn in the
    /// background, and the end of that is the event that this returns.
    pub fn abandon(&mut self) -> Option<EventListener> {
        let claim = self.end(false).filter(|_| self.call.in_doubt)?;
        claim.begin_leaving();
        let unanswered = self.call.link.take_if(|link| link.is_busy());
        let call = Call::release(&self.call.session, &self.call.subject);
        let done = Event::new();
        let listener = done.listen();
        self.call.session.driver.spawn(Box::pin(async move {
            withdraw(call, unanswered).await;
            drop(claim);
            done.notify(1);
        }));
        Some(listener)
    }

    fn end(&mut self, granted: bool) -> Option<Claim<Grant>> {
        let (claim, waited) = (self.claim.take()?, self.started_at.elapsed());
        (self.call.session).report(&claim.subject, EventKind::Wait { waited, granted });
        Some(claim)
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.abandon();
    }
}

/// A release can overtake the request that it is meant for, and closing that one's connection does
/// not call it back. So the last release follows the request's reply, if one comes soon.
async fn withdraw(mut call: Call, unanswered: Option<Link>) {
    let commands = call.subject.withdraw();
    if let Some(mut link) = unanswered {
        for _ in 0..WITHDRAWALS {
            let sent = call.send_fixed(&commands).await;
            if sent.is_err_and(|error| error.may_pass()) {
                return;
            }
            if !matches!(link.receive(Instant::now() + CANCEL_POLL).await, Ok(None)) {
                break;
            }
        }
    }
    // NOTHELD is the usual reply. If there is none, the lease ends the grant.
    let _ = call.send_fixed(&commands).await;
}
