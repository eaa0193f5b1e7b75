//! The search for one primary's longest holds.
//!
//! The server keeps no index by age, since every grant would pay for it. So each refresh walks a
//! bounded part of the keys, from where the last one stopped, and looks again at the best so far.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use holdfast_client::Node;
use redis::{Connection, ConnectionLike, Value, cmd, pipe};
use serde::Serialize;

use crate::locks::{Addresses, LockState, info_command, is_elsewhere};
use crate::output::Name;

/// Small, because every grant waits while the server fills a page.
const KEYS_IN_A_PAGE: usize = 250;
const PAGES_IN_A_REFRESH: usize = 40;

#[derive(Default)]
pub struct Longest {
    /// The oldest first.
    pub holds: Vec<Hold>,
    /// Whether this search saw every key.
    pub is_complete: bool,
    cursor: u64,
}

/// A lock, and its oldest holder.
#[derive(Serialize)]
pub struct Hold {
    #[serde(flatten, serialize_with = "crate::output::key_field")]
    pub key: Name,
    pub node: String,
    #[serde(flatten, serialize_with = "crate::output::owner_field")]
    pub owner: Name,
    pub age_ms: u64,
    pub ttl_ms: u64,
    pub minimum_hold: bool,
    pub holder_count: u64,
    pub waiter_count: u64,
}

impl Longest {
    pub fn search(
        node: &Node,
        connection: &mut Connection,
        earlier: Option<&Self>,
        rows: usize,
    ) -> Result<Self> {
        let (known, start) = earlier.map_or((&[][..], 0), |it| (&it.holds, it.cursor));
        let mut holds = oldest(node, connection, known, Vec::new(), rows)?;
        let mut cursor = start;
        for _ in 0..PAGES_IN_A_REFRESH {
            let mut scan = cmd("LOCK.SCAN");
            scan.arg(cursor).arg("COUNT").arg(KEYS_IN_A_PAGE);
            scan.arg(holds.get(rows - 1).map(|last| ("MINAGE", last.age_ms)));
            let keys: Vec<_>;
            (cursor, keys) = scan.query(connection).map_err(|error| node.error(error))?;
            if !keys.is_empty() {
                holds = oldest(node, connection, &holds, keys, rows)?;
            }
            if cursor == 0 {
                break;
            }
        }
        Ok(Self {
            holds,
            is_complete: start == 0 && cursor == 0,
            cursor,
        })
    }
}

/// Looks the known locks up along with the new, so that all the ages are of one moment.
fn oldest(
    node: &Node,
    connection: &mut Connection,
    known: &[Hold],
    new: Vec<Vec<u8>>,
    rows: usize,
) -> Result<Vec<Hold>> {
    let names = BTreeSet::from_iter(known.iter().map(|hold| hold.key.0.clone()).chain(new));
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut commands = pipe();
    for name in &names {
        commands.add_command(info_command(name, 1));
    }
    let replies = connection.req_packed_commands(&commands.get_packed_pipeline(), 0, names.len());
    let replies: Vec<Value> = replies.map_err(|error| node.error(error))?;

    let mut holds = Vec::new();
    for (name, reply) in names.into_iter().zip(replies) {
        let lock = match reply.extract_error() {
            Ok(info) => LockState::new(&name, node, info, &Addresses::default())?,
            Err(error) if is_elsewhere(&error) => continue,
            Err(error) => return Err(node.error(error).into()),
        };
        holds.extend(lock.holders.into_iter().next().map(|holder| Hold {
            key: lock.key,
            node: lock.node,
            owner: holder.owner,
            age_ms: holder.age_ms,
            ttl_ms: holder.ttl_ms,
            minimum_hold: holder.minimum_hold,
            holder_count: lock.holder_count,
            waiter_count: lock.waiter_count,
        }));
    }
    holds.sort_by_key(|hold| Reverse(hold.age_ms));
    holds.truncate(rows);
    Ok(holds)
}
