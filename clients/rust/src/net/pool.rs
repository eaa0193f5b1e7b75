//! Idle connections.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use redis::{Cmd, FromRedisValue};

use super::connection::Connection;
use super::node::Node;
use crate::error::Result;
use crate::io::driver::Driver;

const LONGEST_IDLE: Duration = Duration::from_secs(60);

pub struct Pool {
    driver: Arc<dyn Driver>,
    /// The oldest first.
    idle: Mutex<VecDeque<Connection>>,
}

impl Pool {
    pub fn new(driver: Arc<dyn Driver>) -> Self {
        let idle = Mutex::default();
        Self { driver, idle }
    }

    /// For connections that have another login.
    pub fn separate(&self) -> Self {
        Self::new(Arc::clone(&self.driver))
    }

    /// The one that was used last, so that those which a crowd left behind can age.
    pub async fn take(&self, node: &Node, timeout: Duration) -> Result<Connection> {
        let last = {
            let mut idle = self.idle();
            let index = idle.iter().rposition(|it| it.node == *node);
            index.and_then(|index| idle.remove(index))
        };
        match last {
            Some(connection) => Ok(connection),
            // Boxed, so that the usual call's future is small.
            None => Box::pin(Connection::open(&*self.driver, node, timeout)).await,
        }
    }

    /// Like [`Self::take`], but passes over connections that the server has closed meanwhile.
    pub async fn take_open(&self, node: &Node, timeout: Duration) -> Result<Connection> {
        let mut connection = self.take(node, timeout).await?;
        if !connection.is_closed(timeout).await {
            return Ok(connection);
        }
        self.close_all(node);
        self.take(node, timeout).await
    }

    pub fn put_back(&self, connection: Connection) {
        let Some(now) = connection.idle_since else {
            return;
        };
        let mut idle = self.idle();
        let is_old = |it: &Connection| it.idle_since.is_some_and(|at| now - at > LONGEST_IDLE);
        while idle.front().is_some_and(is_old) {
            idle.pop_front();
        }
        idle.push_back(connection);
    }

    /// Puts a question to a server, once.
    pub async fn ask<T: FromRedisValue>(
        &self,
        node: &Node,
        question: Cmd,
        timeout: Duration,
    ) -> Result<T> {
        let mut connection = self.take_open(node, timeout).await?;
        let reply = connection.query(question, timeout).await;
        match &reply {
            Err(error) if error.may_pass() => self.close_all(node),
            _ => self.put_back(connection),
        }
        reply
    }

    pub fn close_all(&self, node: &Node) {
        self.idle().retain(|it| it.node != *node);
    }

    fn idle(&self) -> MutexGuard<'_, VecDeque<Connection>> {
        self.idle.lock().expect("the pool never panics")
    }
}
