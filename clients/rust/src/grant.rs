//! One holder's time in a lock, and the commands that it sends.
//!
//! Each command names the token and states the hold count, so a duplicate changes nothing.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, cmd};

use crate::call::{Answer, Call, millis};
use crate::claims::Claim;
use crate::lease::{End, Lease};
use crate::lock::Mode;
use crate::node::Link;
use crate::{Error, Lock, Loss, Result};

/// Token, holds, ttl-ms and waited-ms.
pub(crate) type GrantReply = (u64, u32, u64, u64);

/// The server's times are whole milliseconds.
const ROUNDING: Duration = Duration::from_millis(1);

/// What the guards of one grant and its watchdog share.
pub(crate) struct Grant {
    pub lock: Lock,
    pub owner: Vec<u8>,
    pub tokens: Vec<u64>,
    pub lease: Lease,
    /// Locked for the whole of a change of count, so that the server sees the counts in order.
    count: Mutex<Count>,
    /// The connection to which an ephemeral grant is bound.
    bound_link: Mutex<Option<Link>>,
}

struct Count {
    holds: u32,
    claim: Option<Arc<Claim>>,
}

impl Grant {
    pub fn new(
        lock: &Lock,
        claim: &Arc<Claim>,
        replies: &[GrantReply],
        sent_at: Instant,
        bound_link: Option<Link>,
    ) -> Arc<Self> {
        let now = Instant::now();
        let safe_until = |&(_, _, ttl_ms, waited_ms): &GrantReply| {
            let granted_at = now.min(sent_at + Duration::from_millis(waited_ms));
            granted_at + lock.safe_part(Duration::from_millis(ttl_ms)) - ROUNDING
        };
        let safe_until = replies.iter().map(safe_until).min().unwrap_or(now);
        let grant = Arc::new(Self {
            lock: lock.clone(),
            owner: claim.owner.clone(),
            tokens: replies.iter().map(|reply| reply.0).collect(),
            lease: Lease::new(safe_until, lock.notice_period()),
            count: Mutex::new(Count {
                holds: 1,
                claim: Some(Arc::clone(claim)),
            }),
            bound_link: Mutex::new(bound_link),
        });
        claim.fulfil(&grant);
        grant
    }

    /// The watchdog: renews at each third of the lease, until the grant is released or lost.
    pub fn keep_alive(&self) {
        let term = self.lock.safe_part(self.lock.lease);
        let mut renew_at = (self.lease.safe_until() - term * 2 / 3).min(Instant::now() + term / 3);
        while self.lease.wait_for_end(Some(renew_at)).is_none() {
            let started_at = Instant::now();
            renew_at = match self.renew(self.lock.lease) {
                Ok(()) => started_at + term / 3,
                Err(_) => Instant::now() + term / 20,
            };
        }
    }

    pub fn renew(&self, lease: Duration) -> Result<()> {
        let mut bound_link = locked(&self.bound_link);
        let mut call = self.call_within_lease()?;
        call.link = bound_link.take();
        let mut rebinds = false;
        let answer = call.send::<redis::Value>(|same_link| {
            self.lease.check()?;
            rebinds = self.lock.linger.is_some() && !same_link;
            let commands = match self.lock.linger {
                Some(linger) if rebinds => self.bind(lease, linger),
                _ => self.for_each_key("LOCK.RENEW", |command| command.arg(millis(lease))),
            };
            Ok(commands.into())
        });
        if self.lock.linger.is_some() && (answer.is_ok() || !rebinds) {
            *bound_link = call.link.take();
        }
        // The server never leaves less than was asked for.
        let sent_at = self.note_loss(answer)?.sent_at;
        (self.lease).extend(sent_at + self.lock.safe_part(lease) - ROUNDING);
        Ok(self.lease.check()?)
    }

    pub fn enter(&self, mode: Mode) -> Result<()> {
        let mut count = locked(&self.count);
        let commands = self.for_each_key("LOCK.ACQUIRE", |command| {
            command.arg(millis(self.lock.lease));
            add_mode(command.arg("HOLDS").arg(count.holds + 1), mode)
        });
        self.send_within_lease::<GrantReply>(&commands)?;
        count.holds += 1;
        Ok(())
    }

    pub fn downgrade(&self) -> Result<()> {
        self.send_within_lease::<()>(&self.for_each_key("LOCK.DOWNGRADE", |command| command))
    }

    /// Takes one hold away. If it is the last, the lock is free after `delay`.
    pub fn leave(&self, delay: Duration) -> Result<()> {
        let mut count = locked(&self.count);
        let held = self.lease.check();
        count.holds -= 1;
        let holds = count.holds;
        if holds == 0 {
            self.lease.end(End::Released);
        }
        let outcome = if holds == 0 && !delay.is_zero() && held.is_ok() {
            self.let_lapse(delay)
        } else {
            self.release_to(holds)
        };
        if holds == 0 {
            count.claim = None;
        }
        held?;
        outcome
    }

    fn release_to(&self, holds: u32) -> Result<()> {
        let commands = self.for_each_key("LOCK.RELEASE", |command| command.arg("HOLDS").arg(holds));
        let mut call = self.lock.client.call(&self.lock.keys[0]);
        match call.send_fixed::<()>(&commands) {
            // Most likely an earlier attempt, whose reply was lost, has freed it.
            Err(Error::Lost(_)) if holds == 0 && call.in_doubt => Ok(()),
            answer => self.note_loss(answer).map(drop),
        }
    }

    /// Nothing shortens a lease but the closing of a connection to which the grant is bound.
    fn let_lapse(&self, delay: Duration) -> Result<()> {
        let mut bound_link = locked(&self.bound_link);
        let mut call = self.lock.client.call(&self.lock.keys[0]);
        call.replicas = self.lock.replicas;
        let answer = call.send_fixed::<()>(&self.bind(delay, delay));
        (call.link, *bound_link) = (None, None);
        answer.map(drop)
    }

    /// A re-entry that adds no hold. SHARED is the loosest mode, so it fits every holder.
    fn bind(&self, lease: Duration, linger: Duration) -> Vec<Cmd> {
        self.for_each_key("LOCK.ACQUIRE", |command| {
            command.arg(millis(lease)).arg("HOLDS").arg(1).arg("SHARED");
            command.arg("EPHEMERAL").arg(millis(linger))
        })
    }

    fn for_each_key(&self, name: &str, arguments: impl Fn(&mut Cmd) -> &mut Cmd) -> Vec<Cmd> {
        let command = |(key, token)| {
            let mut command = cmd(name);
            arguments(command.arg(key).arg(&self.owner));
            command.arg("TOKEN").arg(token);
            command
        };
        let keys = self.lock.keys.iter();
        keys.zip(&self.tokens).map(command).collect()
    }

    fn send_within_lease<T: FromRedisValue>(&self, commands: &[Cmd]) -> Result<()> {
        self.note_loss(self.call_within_lease()?.send_fixed::<T>(commands))?;
        Ok(self.lease.check()?)
    }

    /// A call that is confirmed as the grant was, and is not sent again once the lock is lost.
    fn call_within_lease(&self) -> Result<Call<'_>> {
        self.lease.check()?;
        let Lock { client, keys, .. } = &self.lock;
        let timeout = client.timeout.min(self.lock.safe_part(self.lock.lease) / 2);
        let give_up_at = (self.lease.gives_up_at()).min(Instant::now() + client.timeout);
        let mut call = Call::new(&client.router, &keys[0], timeout, give_up_at);
        call.replicas = self.lock.replicas;
        Ok(call)
    }

    fn note_loss<T>(&self, answer: Result<Answer<T>>) -> Result<Answer<T>> {
        if let Err(Error::Lost(Loss::NotHeld)) = answer {
            self.lease.end(End::Lost(Loss::NotHeld));
        }
        answer
    }
}

pub(crate) fn add_mode(command: &mut Cmd, mode: Mode) -> &mut Cmd {
    match mode {
        Mode::Exclusive => command,
        Mode::Shared => command.arg("SHARED"),
        Mode::Semaphore(permits) => command.arg("SHARED").arg("LIMIT").arg(permits),
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a grant never panics")
}
