//! Questions for one node, which may be down, loading or changing its role.

use std::time::Duration;

use holdfast_testkit::{Connection, Reply};
use uuid::Uuid;

use crate::client::TAGS;

const REPLY_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Member {
    port: u16,
    connection: Option<Connection>,
    /// A paused node is asked nothing.
    pub paused: bool,
}

impl Member {
    pub fn new(port: u16) -> Self {
        Self {
            port,
            connection: None,
            paused: false,
        }
    }

    pub fn is_replica(&mut self) -> Option<bool> {
        Some(self.role()?[0] == "slave")
    }

    /// Whether it is a primary with a replica online.
    pub fn is_followed(&mut self) -> bool {
        let role = self.role();
        role.is_some_and(|role| role[0] == "master" && !role[2].items().is_empty())
    }

    /// Asks for a lock that nobody else wants.
    pub fn grants(&mut self) -> bool {
        let name = Uuid::new_v4();
        let request = format!("LOCK.ACQUIRE {}{name} {name} 100", TAGS[0]);
        matches!(self.ask(&request), Some(Reply::Array(_)))
    }

    /// Whether its `INFO lock` has this line.
    pub fn reports(&mut self, line: &str) -> bool {
        let info = self.ask("INFO lock");
        matches!(&info, Some(text @ Reply::Bulk(_)) if text.text().lines().any(|it| it == line))
    }

    /// Nothing, if the node does not answer.
    pub fn ask(&mut self, command: &str) -> Option<Reply> {
        if self.paused {
            return None;
        }
        let reopen = || Connection::try_open(self.port).ok();
        let mut connection = self.connection.take().or_else(reopen)?;
        connection.set_timeout(REPLY_TIMEOUT);
        let reply = connection.try_call(command).ok()?;
        self.connection = Some(connection);
        Some(reply)
    }

    fn role(&mut self) -> Option<Vec<Reply>> {
        match self.ask("ROLE")? {
            Reply::Array(role) => Some(role),
            _ => None,
        }
    }
}
