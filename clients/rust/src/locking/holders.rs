//! Who holds a lock, asked by somebody who does not want it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, RedisResult, Value, cmd};

use super::acquisition::slice_of;
use super::call::{Call, Purpose};
use super::session::Session;
use super::terms::{LONGEST, Terms, option};
use crate::error::Result;
use crate::net::node::Node;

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

/// The reply to a command that may block for `wait`, and the server that gave it.
pub async fn query<T: FromRedisValue>(
    session: &Arc<Session>,
    key: &[u8],
    command: &Cmd,
    wait: Duration,
) -> Result<(T, Node)> {
    let mut call = Call::new(
        session,
        &Terms::of(vec![key.to_vec()]).into(),
        Purpose::Other,
    );
    call.deadline += wait;
    let reply = call.request(command, wait).await?;
    Ok((
        reply,
        call.connection.as_ref().expect("it answered").node.clone(),
    ))
}

pub async fn is_locked(session: &Arc<Session>, keys: &[Vec<u8>]) -> Result<bool> {
    for key in keys {
        if info(session, key, 1).await?.0.get("holder-count") != Some(&Value::Int(0)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Without those who have released, and only left a minimum hold.
pub async fn holders(session: &Arc<Session>, key: &[u8]) -> Result<Vec<Holder>> {
    let (info, node) = info(session, key, EVERYONE).await?;
    let holder = |entry: &Fields| {
        Ok(Holder {
            owner: field(entry, "owner")?,
            token: field(entry, "token")?,
            ttl: Duration::from_millis(field(entry, "ttl-ms")?),
        })
    };
    let is_live = |entry: &&Fields| entry.get("holds") != Some(&Value::Int(0));
    let entries = field::<Vec<Fields>>(&info, "holders");
    let holders = entries.and_then(|all| all.iter().filter(is_live).map(holder).collect());
    holders.map_err(|error| node.error(error))
}

/// The oldest holder, once its token is not `seen`, with 0 for no holder.
pub async fn next_leader(
    session: &Arc<Session>,
    key: &[u8],
    seen: Option<u64>,
) -> Result<Option<Holder>> {
    loop {
        let place = seen.map(|_| session.wait_queue.join(()));
        while let Some(admission) = place.as_ref().and_then(|place| place.admission()) {
            session
                .driver
                .wait(admission, Instant::now() + LONGEST)
                .await;
        }
        let (slice, mut observe) = (seen.map(|_| slice_of(session)), cmd("LOCK.OBSERVE"));
        observe.arg((key, option("WAIT", slice), seen.map(|seen| ("SEEN", seen))));
        let (reply, _) = query(session, key, &observe, slice.unwrap_or_default()).await?;
        let (token, owner, ttl_ms): (u64, Option<Vec<u8>>, u64) = reply;
        if seen != Some(token) {
            let ttl = Duration::from_millis(ttl_ms);
            return Ok(owner.map(|owner| Holder { owner, token, ttl }));
        }
    }
}

async fn info(session: &Arc<Session>, key: &[u8], count: u32) -> Result<(Fields, Node)> {
    let command = cmd("LOCK.INFO").arg((key, "COUNT", count)).take();
    query(session, key, &command, Duration::ZERO).await
}

fn field<T: FromRedisValue>(fields: &Fields, name: &str) -> RedisResult<T> {
    Ok(T::from_redis_value_ref(
        fields.get(name).unwrap_or(&Value::Nil),
    )?)
}
