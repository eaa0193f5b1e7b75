//! What a node says of its cluster.

use std::ops::RangeInclusive;
use std::time::Duration;

use redis::{ConnectionAddr, FromRedisValue, RedisResult, Value, cmd};

use super::node::Node;
use super::pool::Pool;
use crate::error::{Error, Result};

pub struct Cluster {
    /// With their primaries.
    pub slots: Vec<(RangeInclusive<u16>, Node)>,
    pub members: Vec<Member>,
}

pub struct Member {
    /// Its name in a cluster, and otherwise empty.
    pub id: String,
    pub node: Node,
    /// Whether it is the primary of any keys.
    pub has_keys: bool,
}

impl Cluster {
    /// `None` for a server outside a cluster. Only CLUSTER SLOTS has hosts in the form that the
    /// cluster prefers, and only CLUSTER NODES has every member.
    pub async fn of(node: &Node, pool: &Pool, timeout: Duration) -> Result<Option<Self>> {
        let question = |what| cmd("CLUSTER").arg(what).take();
        let table: String = match pool.ask(node, question("NODES"), timeout).await {
            Err(Error::Refused(_)) => {
                return refuse_sentinel(node, pool, timeout).await.map(|()| None);
            }
            // A Sentinel that has no password refuses the primary's.
            Err(error @ Error::Authentication(_)) => {
                refuse_sentinel(&node.without_login().into(), &pool.separate(), timeout).await?;
                return Err(error);
            }
            table => table?,
        };
        let entries: Vec<Vec<Value>> = match pool.ask(node, question("SLOTS"), timeout).await {
            Err(Error::Refused(_not_allowed)) => Vec::new(),
            entries => entries?,
        };
        let slots = entries.iter().map(|entry| read_slots(entry, node));
        let slots: Vec<_> =
            (slots.collect::<RedisResult<_>>()).map_err(|error| node.error(error))?;
        let read = |by_name| {
            table
                .lines()
                .filter_map(move |line| read_member(line, node, by_name))
        };
        let has_slots = |member: Member| slots.iter().any(|(_, it)| *it == member.node);
        // A certificate is more likely to name the host than its address.
        let uses_tls = matches!(node.info().addr(), ConnectionAddr::TcpTls { .. });
        let members = read(uses_tls || !(slots.is_empty() || read(false).any(has_slots))).collect();
        Ok(Some(Self { slots, members }))
    }

    /// Whether the node has yet to meet the others.
    pub fn is_new(&self) -> bool {
        !self.members.iter().any(|it| it.has_keys)
    }

    /// A seed can have another name in its cluster, and can be down or new.
    pub async fn may_have(&self, seed: &Node, pool: &Pool, timeout: Duration) -> bool {
        if self.members.iter().any(|it| it.node == *seed) {
            return true;
        }
        let is_member = |other: &Member| self.members.iter().any(|it| it.id == other.id);
        match Self::of(seed, pool, timeout).await {
            Ok(Some(theirs)) => theirs.is_new() || theirs.members.iter().any(is_member),
            Ok(None) => false,
            Err(error) => error.may_pass(),
        }
    }
}

async fn refuse_sentinel(node: &Node, pool: &Pool, timeout: Duration) -> Result<()> {
    let role = pool.ask::<Vec<Value>>(node, cmd("ROLE"), timeout).await;
    match role.map(|role| field::<String>(&role, 0)) {
        Ok(Ok(role)) if role == "sentinel" => Err(Error::sentinel_at(&node.to_string())),
        _ => Ok(()),
    }
}

/// With no host, it is the informant's.
fn read_slots(entry: &[Value], informant: &Node) -> RedisResult<(RangeInclusive<u16>, Node)> {
    let primary: Vec<Value> = field(entry, 2)?;
    let host = field::<Option<String>>(&primary, 0)?.unwrap_or_default();
    Ok((
        field(entry, 0)?..=field(entry, 1)?,
        informant.sibling(&host, field(&primary, 1)?),
    ))
}

fn read_member(line: &str, informant: &Node, by_name: bool) -> Option<Member> {
    // The second field is ip:port@bus-port[,hostname].
    let (address, rest) = line.split(' ').nth(1)?.split_once('@')?;
    let (ip, port) = address.rsplit_once(':')?;
    let name = rest
        .split(',')
        .nth(1)
        .filter(|name| by_name && !name.is_empty());
    Some(Member {
        id: line.split(' ').next()?.to_owned(),
        node: informant.sibling(
            name.unwrap_or(ip),
            port.parse().ok().filter(|&port| port != 0)?,
        ),
        // Slots, and those that are on their way here, follow the eighth field.
        has_keys: line.split(' ').nth(8).is_some(),
    })
}

fn field<T: FromRedisValue>(fields: &[Value], index: usize) -> RedisResult<T> {
    Ok(T::from_redis_value_ref(
        fields.get(index).unwrap_or(&Value::Nil),
    )?)
}
