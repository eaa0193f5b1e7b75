//! One connection to one server.

use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, Pipeline, RedisResult, Value};

use super::node::Node;
use crate::error::{Error, Result, timed_out};
use crate::io::cancel::Cancel;
use crate::io::driver::{Driver, Stream};

/// One call uses it at a time, so that a wait never delays a renewal.
pub struct Connection {
    pub node: Node,
    stream: Box<dyn Stream>,
    /// `None` while a request is unanswered.
    pub idle_since: Option<Instant>,
    has_answered: bool,
}

impl Connection {
    pub async fn open(driver: &dyn Driver, node: &Node, timeout: Duration) -> Result<Self> {
        let stream = driver.connect(node.without_login(), timeout).await;
        let mut connection = Self {
            node: node.clone(),
            stream: stream.map_err(|error| node.error(error))?,
            idle_since: Some(Instant::now()),
            has_answered: false,
        };
        let login = node.log_in(&mut connection, |it, commands| {
            Box::pin(async move { it.exchange(commands, timeout, &Cancel::default()).await })
        });
        login.await?;
        Ok(connection)
    }

    /// Makes sure that a server has answered on it. The kernel accepts connections for a stopped one.
    pub async fn greet(&mut self, timeout: Duration, cancel: &Cancel) -> Result<()> {
        if self.has_answered {
            return Ok(());
        }
        let ping = redis::pipe().cmd("PING").clone();
        let pong = self.exchange(ping, timeout, cancel).await;
        cancel.check()?;
        let pong = pong.and_then(last_reply::<Value>);
        match pong.map_err(|error| self.node.error(error)) {
            // The user may not run PING, or it is renamed.
            Err(Error::Refused(error)) if matches!(error.code(), Some("NOPERM" | "ERR")) => Ok(()),
            pong => pong.map(drop),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.idle_since.is_none()
    }

    /// One that has only just answered is taken to be open.
    pub async fn is_closed(&mut self, timeout: Duration) -> bool {
        let is_recent = |at: Instant| at.elapsed() < Duration::from_millis(1);
        !self.idle_since.is_some_and(is_recent) && self.stream.is_closed(timeout).await
    }

    /// A reply for each command. A cancellation ends it early, as a timeout, with the connection busy.
    pub async fn exchange(
        &mut self,
        commands: Pipeline,
        timeout: Duration,
        cancel: &Cancel,
    ) -> RedisResult<Vec<Value>> {
        let until = Instant::now() + timeout;
        self.idle_since = None;
        self.stream.send(commands, timeout)?;
        loop {
            let look_at = cancel.next_look(until);
            match self.receive(look_at).await? {
                Some(replies) => return Ok(replies),
                None if look_at == until || cancel.check().is_err() => return Err(timed_out()),
                None => {}
            }
        }
    }

    /// The replies to the request that is under way, or `None` if `until` comes first.
    pub async fn receive(&mut self, until: Instant) -> RedisResult<Option<Vec<Value>>> {
        let replies = self.stream.receive(until).await?;
        self.idle_since = replies.as_ref().map(|_| Instant::now());
        self.has_answered |= replies.is_some();
        Ok(replies)
    }

    pub async fn query<T: FromRedisValue>(&mut self, command: Cmd, timeout: Duration) -> Result<T> {
        let mut commands = redis::pipe();
        commands.add_command(command);
        let replies = self.exchange(commands, timeout, &Cancel::default()).await;
        replies
            .and_then(last_reply)
            .map_err(|it| self.node.error(it))
    }
}

pub fn last_reply<T: FromRedisValue>(mut replies: Vec<Value>) -> RedisResult<T> {
    let reply = replies.pop().unwrap_or_default().extract_error()?;
    Ok(T::from_redis_value(reply)?)
}
