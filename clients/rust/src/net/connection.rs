//! One connection to one server.

use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, Pipeline, RedisResult, Value};

use super::node::Node;
use crate::error::{Error, Result, timed_out};
use crate::io::driver::{Driver, Stream};

/// One call uses it at a time, so that a wait never delays a renewal.
pub struct Connection {
    pub node: Node,
    stream: Box<dyn Stream>,
    /// `None` while a request is unanswered.
    pub idle_since: Option<Instant>,
}

impl Connection {
    pub async fn open(driver: &dyn Driver, node: &Node, timeout: Duration) -> Result<Self> {
        let stream = driver.connect(node.without_login(), timeout).await;
        let mut connection = Self {
            node: node.clone(),
            stream: stream.map_err(|error| node.error(error))?,
            idle_since: Some(Instant::now()),
        };
        if node.may_need_no_login {
            match connection.query::<Value>(redis::cmd("PING"), timeout).await {
                Err(Error::Authentication(_)) => {}
                pong => return pong.map(|_| connection),
            }
        }
        if let Some(login) = node.login() {
            node.check_login(connection.exchange(login, timeout).await?)?;
        }
        Ok(connection)
    }

    pub fn is_busy(&self) -> bool {
        self.idle_since.is_none()
    }

    /// One that has only just answered is taken to be open.
    pub async fn is_closed(&mut self, timeout: Duration) -> bool {
        let is_recent = |at: Instant| at.elapsed() < Duration::from_millis(1);
        !self.idle_since.is_some_and(is_recent) && self.stream.is_closed(timeout).await
    }

    pub fn send(&mut self, commands: Pipeline, timeout: Duration) -> RedisResult<()> {
        self.idle_since = None;
        self.stream.send(commands, timeout)
    }

    /// A reply for each command, or `None` if `until` comes first.
    pub async fn receive(&mut self, until: Instant) -> RedisResult<Option<Vec<Value>>> {
        let replies = self.stream.receive(until).await?;
        self.idle_since = replies.as_ref().map(|_| Instant::now());
        Ok(replies)
    }

    pub async fn query<T: FromRedisValue>(&mut self, command: Cmd, timeout: Duration) -> Result<T> {
        let mut commands = redis::pipe();
        commands.add_command(command);
        let reply = self.exchange(commands, timeout).await?.remove(0);
        let reply = reply
            .extract_error()
            .and_then(|it| Ok(T::from_redis_value(it)?));
        reply.map_err(|error| self.node.error(error))
    }

    async fn exchange(&mut self, commands: Pipeline, timeout: Duration) -> Result<Vec<Value>> {
        let replies = async {
            self.send(commands, timeout)?;
            (self.receive(Instant::now() + timeout).await?).ok_or_else(timed_out)
        };
        replies.await.map_err(|error| self.node.error(error))
    }
}
