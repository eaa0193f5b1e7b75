//! What the server says about a lock.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use holdfast_client::Node;
use redis::{Cmd, FromRedisValue, RedisError, Value, cmd};
use serde::Serialize;

use crate::output::{Name, text};

/// The most holders that a key can have, so that no list of them is cut.
pub const EVERYONE: u32 = 100_000;

#[derive(Serialize)]
pub struct LockState {
    #[serde(flatten, serialize_with = "crate::output::key_field")]
    pub key: Name,
    pub node: String,
    pub mode: String,
    pub holder_count: u64,
    pub waiter_count: u64,
    pub holders: Vec<Holder>,
    pub waiters: Vec<Waiter>,
}

#[derive(Serialize)]
pub struct Holder {
    #[serde(flatten, serialize_with = "crate::output::owner_field")]
    pub owner: Name,
    pub token: u64,
    pub holds: u64,
    pub limit: u64,
    pub weight: u64,
    pub age_ms: u64,
    pub ttl_ms: u64,
    pub expires_at_ms: u64,
    pub ephemeral: bool,
    /// Whether the owner has released the lock, which stays taken until `expires_at_ms`.
    pub minimum_hold: bool,
    pub address: Option<String>,
}

#[derive(Serialize)]
pub struct Waiter {
    #[serde(flatten, serialize_with = "crate::output::owner_field")]
    pub owner: Name,
    pub limit: u64,
    pub weight: u64,
    pub waited_ms: u64,
    pub address: Option<String>,
}

/// The addresses of a server's clients, by id.
#[derive(Default)]
pub struct Addresses(HashMap<u64, String>);

impl Addresses {
    /// Empty for a user who may not list clients; the rest of the answer is still of use.
    pub fn of(node: &Node, timeout: Duration) -> Result<Self> {
        let list = cmd("CLIENT").arg("LIST").query(&mut node.connect(timeout)?);
        let list: String = match list {
            Err(error) if error.code().is_some() => return Ok(Self::default()),
            list => list.map_err(|error| node.error(error))?,
        };
        let entry = |line: &str| {
            let field = |name| client_field(line, name);
            let address = text(field("addr=")?.as_bytes());
            Some((field("id=")?.parse().ok()?, address))
        };
        Ok(Self(list.lines().filter_map(entry).collect()))
    }
}

/// What follows `start` in a word of one line of `CLIENT LIST`.
pub fn client_field<'a>(line: &'a str, start: &str) -> Option<&'a str> {
    line.split(' ').find_map(|word| word.strip_prefix(start))
}

pub fn info_command(key: &[u8], count: u32) -> Cmd {
    let mut command = cmd("LOCK.INFO");
    command.arg(key).arg("COUNT").arg(count);
    command
}

/// Whether a key that a scan found has since moved, or become something else.
pub fn is_elsewhere(error: &RedisError) -> bool {
    matches!(error.code(), Some("ASK" | "MOVED" | "WRONGTYPE"))
}

impl LockState {
    /// Reads a reply to [`info_command`].
    pub fn new(key: &[u8], node: &Node, info: Value, addresses: &Addresses) -> Result<Self> {
        let info = Fields::from_redis_value(info)?;
        let address = |entry: &Fields| -> Result<_> {
            let id = entry.get::<Option<u64>>("client-id")?;
            Ok(id.and_then(|id| addresses.0.get(&id).cloned()))
        };
        let holder = |entry: Fields| {
            Ok(Holder {
                owner: Name(entry.get("owner")?),
                token: entry.get("token")?,
                holds: entry.get("holds")?,
                limit: entry.get("limit")?,
                weight: entry.weight(),
                age_ms: entry.get("age-ms")?,
                ttl_ms: entry.get("ttl-ms")?,
                expires_at_ms: entry.get("expires-at-ms")?,
                ephemeral: entry.get("ephemeral")?,
                minimum_hold: entry.get::<u64>("holds")? == 0,
                address: address(&entry)?,
            })
        };
        let waiter = |entry: Fields| {
            Ok(Waiter {
                owner: Name(entry.get("owner")?),
                limit: entry.get("limit")?,
                weight: entry.weight(),
                waited_ms: entry.get("waited-ms")?,
                address: address(&entry)?,
            })
        };
        let list = |name| info.get::<Vec<Fields>>(name).map(Vec::into_iter);
        Ok(Self {
            key: Name(key.to_vec()),
            node: node.to_string(),
            mode: info.get("mode")?,
            holder_count: info.get("holder-count")?,
            waiter_count: info.get("waiter-count")?,
            holders: list("holders")?.map(holder).collect::<Result<_>>()?,
            waiters: list("waiters")?.map(waiter).collect::<Result<_>>()?,
        })
    }
}

/// A map in a reply.
pub struct Fields(HashMap<String, Value>);

impl FromRedisValue for Fields {
    fn from_redis_value(value: Value) -> Result<Self, redis::ParsingError> {
        redis::from_redis_value(value).map(Self)
    }
}

impl Fields {
    /// The module of 0.1.0 has no weights. Its locks must still be shown and broken before an upgrade.
    fn weight(&self) -> u64 {
        self.get("weight").unwrap_or(1)
    }

    pub fn get<T: FromRedisValue>(&self, name: &str) -> Result<T> {
        let value = self.0.get(name);
        let value = value.with_context(|| format!("the server's reply has no field {name}"))?;
        Ok(redis::from_redis_value_ref(value)?)
    }
}
