//! Every server of a deployment, for tools.

use std::time::Duration;

use redis::{Value, cmd};

use super::cluster::{Cluster, Member};
use super::router::Router;
use crate::error::{Error, Result};

/// A cluster's members, or else a primary and the replicas that follow it.
pub async fn members(router: &Router, timeout: Duration) -> Result<Vec<Member>> {
    let node = router.search(true, timeout).await?;
    if let Some(cluster) = Cluster::of(&node, &router.pool, timeout).await? {
        return Ok(cluster.members);
    }
    let role: Vec<Value> = router.pool.ask(&node, cmd("ROLE"), timeout).await?;
    // Only a primary has a list in this place.
    let replicas = role.get(2).and_then(Value::as_sequence);
    if replicas.is_none() && router.deployment.service.is_some() {
        let (address, cause) = (node.to_string(), "the Sentinel names a replica".to_owned());
        return Err(Error::Unreachable { address, cause });
    }
    let member = |node, has_keys| Member {
        id: String::new(),
        node,
        has_keys,
    };
    let replica = |entry| {
        let (host, port, _offset): (String, u16, i64) = redis::from_redis_value_ref(entry).ok()?;
        Some(member(node.sibling(&host, port), false))
    };
    let replicas = replicas.unwrap_or_default().iter().filter_map(replica);
    Ok([member(node.clone(), true)]
        .into_iter()
        .chain(replicas)
        .collect())
}
