//! What `top` asks one primary at each refresh.

use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_client::Node;
use redis::{InfoDict, RedisResult, cmd};
use serde::Serialize;

use super::longest::Longest;
use crate::locks::Fields;
use crate::output::Name;

pub struct Reading {
    pub node: Node,
    pub contended: Vec<Contended>,
    pub longest: Longest,
    /// Why `longest` is empty. A cluster that is down shows no lock, but its rates are still of use.
    pub error: Option<anyhow::Error>,
    info: InfoDict,
    time: Instant,
}

#[derive(Serialize)]
pub struct Contended {
    #[serde(flatten, serialize_with = "crate::output::key_field")]
    pub key: Name,
    pub node: String,
    pub waiter_count: u64,
    pub conflicts_per_second: u64,
}

impl Reading {
    pub fn take(
        node: &Node,
        earlier: Option<&Self>,
        rows: usize,
        timeout: Duration,
    ) -> Result<Self> {
        let mut connection = node.connect(timeout)?;
        let info: RedisResult<InfoDict> =
            (cmd("INFO").arg(&["server", "lock"])).query(&mut connection);
        let (info, time) = (info.map_err(|error| node.error(error))?, Instant::now());

        let contended = (cmd("LOCK.CONTENDED").arg("COUNT").arg(rows)).query(&mut connection);
        let contended: Vec<Fields> = contended.map_err(|error| node.error(error))?;
        let row = |fields: Fields| {
            Ok(Contended {
                key: Name(fields.get("key")?),
                node: node.to_string(),
                waiter_count: fields.get("waiter-count")?,
                conflicts_per_second: fields.get("conflicts")?,
            })
        };
        let earlier = earlier.map(|it| &it.longest);
        let (longest, error) = match Longest::search(node, &mut connection, earlier, rows) {
            Ok(longest) => (longest, None),
            Err(error) => (Longest::default(), Some(error)),
        };
        Ok(Self {
            node: node.clone(),
            contended: contended.into_iter().map(row).collect::<Result<_>>()?,
            longest,
            error,
            info,
            time,
        })
    }

    pub fn find<'a>(readings: &'a [Self], node: &Node) -> Option<&'a Self> {
        readings.iter().find(|reading| reading.node == *node)
    }

    /// A field of `INFO lock`, named without its prefix.
    pub fn field<T: redis::FromRedisValue>(&self, name: &str) -> Option<T> {
        self.info.get(&format!("lock_{name}"))
    }

    /// How fast a counter has risen. `None` if it has started afresh.
    pub fn rate_since(&self, earlier: &Self, counter: &str) -> Option<f64> {
        let rise = (self.field::<u64>(counter)?).checked_sub(earlier.field(counter)?)?;
        let run = |reading: &Self| reading.info.get::<String>("run_id");
        let seconds = (self.time - earlier.time).as_secs_f64();
        (run(self) == run(earlier)).then_some(rise as f64 / seconds)
    }
}
