//! The way from a request to a guard. Whatever else comes of it leaves nothing on the server.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use redis::{Cmd, RedisError, Value, cmd};
use uuid::Uuid;

use crate::call::{Call, Request, millis};
use crate::claims::{Claim, Claimed};
use crate::grant::{Grant, GrantReply, add_mode};
use crate::{Error, Guard, Lock, Result};

const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(crate) fn acquire(lock: &Lock, wait: Duration) -> Result<Guard> {
    let fresh_owner = || Uuid::new_v4().to_string().into_bytes();
    let owner = lock.owner.clone().unwrap_or_else(fresh_owner);
    let wait_ends_at = Instant::now() + wait;
    let claim = match lock.client.claims.claim(owner, &lock.keys)? {
        Claimed::Held(grant) => return Guard::enter(grant, lock.mode),
        Claimed::New(claim) => Arc::new(claim),
    };
    match lock.cancel {
        Some(_) => contend_until_cancelled(lock, &claim, wait_ends_at),
        None => contend(lock, &claim, wait_ends_at),
    }
}

fn contend(lock: &Lock, claim: &Arc<Claim>, wait_ends_at: Instant) -> Result<Guard> {
    let (router, timeout) = (&lock.client.router, lock.client.timeout);
    let mut call = Call::new(router, &lock.keys[0], timeout, wait_ends_at + timeout);
    call.replicas = lock.replicas;
    let answer = call.send::<Value>(|_| {
        if is_cancelled(lock) {
            return Err(Error::Cancelled);
        }
        // In one piece, because others may pass a waiter between two requests.
        let blocks_for = wait_ends_at.saturating_duration_since(Instant::now());
        Ok(Request {
            commands: vec![request(lock, &claim.owner, blocks_for)],
            blocks_for,
        })
    });
    let granted = answer.and_then(|mut answer| {
        let replies = match answer.replies.remove(0) {
            Value::Nil => return Err(Error::Busy),
            Value::Array(replies) if lock.keys.len() > 1 => replies,
            reply => vec![reply],
        };
        let replies = replies.into_iter().map(redis::from_redis_value);
        let replies = replies.collect::<Result<Vec<GrantReply>, _>>();
        let replies = replies.map_err(|error| answer.node.error(RedisError::from(error)))?;
        Ok((replies, answer.sent_at))
    });
    match granted {
        Ok((replies, sent_at)) => {
            let bound_link = call.link.take_if(|_| lock.linger.is_some());
            drop(call);
            Guard::first(Grant::new(lock, claim, &replies, sent_at, bound_link))
        }
        Err(error) => {
            if call.in_doubt {
                withdraw(lock, &claim.owner);
            }
            Err(error)
        }
    }
}

/// A blocked read cannot be interrupted, so another thread does it. A guard that the thread gets
/// too late has no receiver, and so is dropped, which releases it.
fn contend_until_cancelled(lock: &Lock, claim: &Arc<Claim>, ends_at: Instant) -> Result<Guard> {
    let (sender, outcome) = mpsc::channel();
    let (own_lock, own_claim) = (lock.clone(), Arc::clone(claim));
    thread::spawn(move || {
        let result = contend(&own_lock, &own_claim, ends_at);
        // Before the caller hears, so that its owner is free for the next acquire.
        drop(own_claim);
        drop(sender.send(result));
    });
    while !is_cancelled(lock) {
        match outcome.recv_timeout(CANCEL_POLL) {
            Ok(Err(Error::Busy)) if is_cancelled(lock) => return Err(Error::Cancelled),
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => panic!("the thread that waits has panicked"),
        }
    }
    // More than once, because the first RELEASE may overtake the request.
    let give_up_at = Instant::now() + lock.client.timeout;
    loop {
        withdraw(lock, &claim.owner);
        if outcome.recv_timeout(CANCEL_POLL).is_ok() || Instant::now() >= give_up_at {
            return Err(Error::Cancelled);
        }
    }
}

fn is_cancelled(lock: &Lock) -> bool {
    (lock.cancel.as_ref()).is_some_and(|flag| flag.load(Ordering::SeqCst))
}

/// Ends the owner's wait, or frees a grant that it never heard of.
fn withdraw(lock: &Lock, owner: &[u8]) {
    let release = |key| {
        let mut command = cmd("LOCK.RELEASE");
        command.arg(key).arg(owner).arg("HOLDS").arg(0);
        command
    };
    let commands: Vec<_> = lock.keys.iter().map(release).collect();
    // NOTHELD is the usual reply. If there is none, the lease ends the grant.
    let _ = lock.client.call(&lock.keys[0]).send_fixed::<()>(&commands);
}

fn request(lock: &Lock, owner: &[u8], wait: Duration) -> Cmd {
    let mut command = Cmd::new();
    match lock.keys.len() {
        1 => command.arg("LOCK.ACQUIRE"),
        count => command.arg("LOCK.MACQUIRE").arg(count),
    };
    for key in &lock.keys {
        command.arg(key);
    }
    command.arg(owner).arg(millis(lock.lease));
    command.arg("HOLDS").arg(1);
    add_mode(&mut command, lock.mode);
    if !wait.is_zero() {
        command.arg("WAIT").arg(millis(wait));
        command.arg(lock.detect.then_some("DETECT"));
    }
    if let Some(linger) = lock.linger {
        command.arg("EPHEMERAL").arg(millis(linger));
    }
    command
}
