//! Who holds a lock, asked by somebody who does not want it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use redis::{Cmd, FromRedisValue, RedisResult, Value, cmd};

use super::call::{Answer, CHECK_EVERY, Call, Request};
use super::session::Session;
use crate::error::Result;
use crate::rules::commands::{Subject, millis};

/// The most holders that a key can have.
const EVERYONE: u32 = 100_000;

type Fields = HashMap<String, Value>;

/// One holder of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// Its name on the server.
    pub owner: Vec<u8>,
    /// Its fencing token.
    pub token: u64,
    /// What was left of its lease when the server replied.
    pub ttl: Duration,
}

pub async fn query(session: &Session, key: &[u8], command: Cmd) -> Result<Answer> {
    let mut call = Call::new(session, &nobody(key), Duration::ZERO);
    call.send_fixed(&[command]).await
}

pub async fn is_locked(session: &Session, keys: &[Vec<u8>]) -> Result<bool> {
    for key in keys {
        let info: Fields = query(session, key, info(key, 1)).await?.parse()?;
        if info.get("holder-count") != Some(&Value::Int(0)) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub async fn holders(session: &Session, key: &[u8]) -> Result<Vec<Holder>> {
    let answer = query(session, key, info(key, EVERYONE)).await?;
    live_holders(&answer.parse()?).map_err(|error| answer.node.error(error))
}

/// Without those who have released, and only left a minimum hold.
fn live_holders(info: &Fields) -> RedisResult<Vec<Holder>> {
    let mut holders = Vec::new();
    for entry in field::<Vec<Fields>>(info, "holders")? {
        if field::<u32>(&entry, "holds")? > 0 {
            holders.push(Holder {
                owner: field(&entry, "owner")?,
                token: field(&entry, "token")?,
                ttl: Duration::from_millis(field(&entry, "ttl-ms")?),
            });
        }
    }
    Ok(holders)
}

pub struct Watch {
    session: Session,
    subject: Arc<Subject>,
    /// The token that was reported last, with 0 for no holder.
    seen: Option<u64>,
}

impl Watch {
    pub fn new(session: &Session, key: &[u8]) -> Self {
        Self {
            session: session.clone(),
            subject: nobody(key),
            seen: None,
        }
    }

    /// Waits in slices, so that a connection that has gone silent is soon noticed.
    pub async fn next(&mut self) -> Result<Option<Holder>> {
        loop {
            let mut observe = cmd("LOCK.OBSERVE").arg(&self.subject.keys[0]).take();
            observe.arg(
                self.seen
                    .map(|seen| ("WAIT", millis(CHECK_EVERY), "SEEN", seen)),
            );
            let blocks_for = self.seen.map_or(Duration::ZERO, |_| CHECK_EVERY);
            let commands = || vec![observe.clone()];
            let request = |_| {
                Ok(Request {
                    commands: commands(),
                    blocks_for,
                    queues: false,
                })
            };
            // Each attempt may sit out a whole slice.
            let mut call = Call::new(&self.session, &self.subject, blocks_for * 2);
            let answer = call.send(request).await?;
            let (token, owner, ttl_ms): (u64, Option<Vec<u8>>, u64) = answer.parse()?;
            if self.seen.replace(token) != Some(token) {
                let ttl = Duration::from_millis(ttl_ms);
                return Ok(owner.map(|owner| Holder { owner, token, ttl }));
            }
            let timeout = (self.session.timeout / 2).min(CHECK_EVERY / 2);
            drop(call);
            if self.session.router.is_replaced(&answer.node, timeout).await {
                self.session.router.distrust(&answer.node);
            }
        }
    }
}

fn info(key: &[u8], count: u32) -> Cmd {
    cmd("LOCK.INFO").arg(key).arg(("COUNT", count)).take()
}

fn field<T: FromRedisValue>(fields: &Fields, name: &str) -> RedisResult<T> {
    Ok(T::from_redis_value_ref(
        fields.get(name).unwrap_or(&Value::Nil),
    )?)
}

fn nobody(key: &[u8]) -> Arc<Subject> {
    Arc::new(Subject {
        keys: vec![key.to_vec()],
        owner: Vec::new(),
    })
}
