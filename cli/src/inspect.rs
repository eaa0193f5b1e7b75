//! `holdfast ls` and `holdfast show`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::Result;
use holdfast_client::{Client, Node};
use redis::{ConnectionLike, Value, cmd};

use crate::exit;
use crate::locks::{Addresses, EVERYONE, Holder, LockState, info_command, is_elsewhere};
use crate::output::{Format, Name, span};
use crate::words::{duration, key};

/// How many holders and waiters of each lock a listing has.
const LISTED: u32 = 100;

#[derive(clap::Args)]
pub struct ListOptions {
    /// Only keys that match this glob pattern
    pattern: Option<OsString>,
    /// Only locks that this owner holds
    #[arg(long)]
    owner: Option<OsString>,
    /// Only locks with at least this many waiters
    #[arg(long, value_name = "N")]
    min_waiters: Option<u32>,
    /// Only locks that have been held for this long
    #[arg(long, value_name = "TIME", value_parser = duration)]
    min_age: Option<Duration>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct ShowOptions {
    /// The lock's key
    #[arg(value_parser = key())]
    key: Name,
    #[command(flatten)]
    format: Format,
}

/// Lists what the nodes that answer hold, and fails afterwards if any did not.
pub fn list(client: &Client, options: &ListOptions, timeout: Duration) -> Result<u8> {
    let mut found = BTreeMap::new();
    let mut code = exit::OK;
    let primaries = client.primaries()?;
    let mut answered = false;
    for node in &primaries {
        match scan(node, options, timeout) {
            Ok(locks) => {
                answered = true;
                found.extend(locks.into_iter().map(|lock| (lock.key.clone(), lock)));
            }
            Err(error) => code = exit::report(&error),
        }
    }
    if answered {
        let locks: Vec<_> = found.into_values().collect();
        let mut lines = vec!["KEY\tMODE\tOWNER\tADDRESS\tHELD\tLEFT\tWAITERS\tWEIGHT".to_owned()];
        lines.extend(locks.iter().map(summary));
        options.format.print(&locks, &lines)?;
    }
    Ok(code)
}

fn scan(node: &Node, options: &ListOptions, timeout: Duration) -> Result<Vec<LockState>> {
    let addresses = Addresses::of(node, timeout)?;
    let mut connection = node.connect(timeout)?;
    let (mut cursor, mut locks) = (0, Vec::new());
    loop {
        let (next, keys): (u64, Vec<Vec<u8>>) = (options.scan_command(cursor))
            .query(&mut connection)
            .map_err(|error| node.error(error))?;
        for key in keys {
            let info = connection.req_command(&info_command(&key, LISTED));
            match info.map_err(|error| node.error(error))?.extract_error() {
                Ok(info) => locks.push(LockState::new(&key, node, info, &addresses)?),
                Err(error) if is_elsewhere(&error) => {}
                Err(error) => return Err(node.error(error).into()),
            }
        }
        if next == 0 {
            locks.retain(|lock| !lock.holders.is_empty());
            return Ok(locks);
        }
        cursor = next;
    }
}

impl ListOptions {
    fn scan_command(&self, cursor: u64) -> redis::Cmd {
        let mut command = cmd("LOCK.SCAN");
        command.arg(cursor).arg("COUNT").arg(1000);
        command.arg(self.pattern.as_ref().map(|p| ("MATCH", p.as_bytes())));
        command.arg(self.owner.as_ref().map(|o| ("OWNER", o.as_bytes())));
        command.arg(self.min_waiters.map(|count| ("MINWAITERS", count)));
        command.arg(self.min_age.map(|age| ("MINAGE", age.as_millis())));
        command
    }
}

/// One row, for the lock's oldest holder.
fn summary(lock: &LockState) -> String {
    let oldest = &lock.holders[0];
    let owner = match lock.holder_count - 1 {
        0 => oldest.owner.to_string(),
        others => format!("{} (+{others})", oldest.owner),
    };
    let (address, waiters) = (or_dash(&oldest.address), lock.waiter_count);
    let (held, left) = (span(oldest.age_ms), time_left(oldest));
    let weight = oldest.weight;
    let LockState { key, mode, .. } = lock;
    format!("{key}\t{mode}\t{owner}\t{address}\t{held}\t{left}\t{waiters}\t{weight}")
}

pub fn show(client: &Client, options: &ShowOptions, timeout: Duration) -> Result<u8> {
    let lock = look_up(client, &options.key, timeout)?;
    let mut lines = vec![format!("{} is {} on {}", lock.key, lock.mode, lock.node)];
    if !lock.holders.is_empty() {
        lines.push("\nHOLDER\tADDRESS\tLIMIT\tHELD\tLEFT\tHOLDS\tTOKEN\tWEIGHT".to_owned());
    }
    for holder in &lock.holders {
        let (owner, holds, token) = (&holder.owner, holder.holds, holder.token);
        let (address, limit) = (or_dash(&holder.address), limit(holder.limit));
        let (held, left, weight) = (span(holder.age_ms), time_left(holder), holder.weight);
        let note = if holder.ephemeral { " (ephemeral)" } else { "" };
        lines.push(format!(
            "{owner}\t{address}\t{limit}\t{held}\t{left}{note}\t{holds}\t{token}\t{weight}"
        ));
    }
    if !lock.waiters.is_empty() {
        lines.push("\nWAITER\tADDRESS\tLIMIT\tWAITED\tWEIGHT".to_owned());
    }
    for waiter in &lock.waiters {
        let (owner, address) = (&waiter.owner, or_dash(&waiter.address));
        let (limit, waited, weight) = (limit(waiter.limit), span(waiter.waited_ms), waiter.weight);
        lines.push(format!("{owner}\t{address}\t{limit}\t{waited}\t{weight}"));
    }
    options.format.print(&lock, &lines)?;
    Ok(exit::OK)
}

pub fn look_up(client: &Client, Name(key): &Name, timeout: Duration) -> Result<LockState> {
    let (info, node): (Value, _) = client.query(key, &info_command(key, EVERYONE))?;
    LockState::new(key, &node, info, &Addresses::of(&node, timeout)?)
}

fn time_left(holder: &Holder) -> String {
    let note = if holder.minimum_hold {
        " (minimum hold)"
    } else {
        ""
    };
    span(holder.ttl_ms) + note
}

fn or_dash(address: &Option<String>) -> &str {
    address.as_deref().unwrap_or("-")
}

fn limit(limit: u64) -> String {
    match limit {
        0 => "none".to_owned(),
        limit => limit.to_string(),
    }
}
