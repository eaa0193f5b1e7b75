//! One connection to one server.

use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, RedisResult, Value};

use crate::error::{Result, timed_out};
use crate::io::driver::{Connection, Driver};
use crate::node::Node;

/// One call uses it at a time, so that a wait never delays a renewal.
pub struct Link {
    pub node: Node,
    /// Whether it has been in the pool, where the server may have closed it.
    pub was_idle: bool,
    connection: Box<dyn Connection>,
    /// Whether a request has been sent and not answered. Such a link is never used for another.
    is_busy: bool,
    asking: bool,
}

impl Link {
    pub async fn open(driver: &dyn Driver, node: &Node, timeout: Duration) -> Result<Self> {
        let connection = driver.connect(node.info(), timeout).await;
        Ok(Self {
            node: node.clone(),
            connection: connection.map_err(|error| node.error(error))?,
            was_idle: false,
            is_busy: false,
            asking: false,
        })
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub async fn is_closed(&mut self, timeout: Duration) -> bool {
        self.connection.is_closed(timeout).await
    }

    /// Sends the commands together, each after ASKING if `asking`. They are no transaction, since
    /// a server with replicas refuses renewals in one, and confirms no release in one.
    pub fn send(&mut self, commands: &[Cmd], asking: bool, timeout: Duration) -> RedisResult<()> {
        let mut pipeline = redis::pipe();
        for command in commands {
            if asking {
                pipeline.cmd("ASKING");
            }
            pipeline.add_command(command.clone());
        }
        (self.is_busy, self.asking) = (true, asking);
        self.connection.send(pipeline, timeout)
    }

    /// A reply or an error reply for each command, or `None` if `until` comes first.
    pub async fn receive(
        &mut self,
        until: Instant,
    ) -> RedisResult<Option<Vec<RedisResult<Value>>>> {
        let Some(replies) = self.connection.receive(until).await? else {
            return Ok(None);
        };
        self.is_busy = false;
        let askings = usize::from(self.asking);
        let replies = replies.into_iter().skip(askings).step_by(askings + 1);
        Ok(Some(replies.map(Value::extract_error).collect()))
    }

    pub async fn query<T: FromRedisValue>(
        &mut self,
        command: Cmd,
        timeout: Duration,
    ) -> RedisResult<T> {
        self.send(&[command], false, timeout)?;
        let replies = self.receive(Instant::now() + timeout).await?;
        Ok(T::from_redis_value(
            replies.ok_or_else(timed_out)?.remove(0)?,
        )?)
    }
}
