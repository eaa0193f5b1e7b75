//! What the three nodes say of themselves. Any of them may be down, loading or changing its role.

use std::time::Duration;

use holdfast_testkit::{Connection, Reply};
use uuid::Uuid;

use crate::client::TAGS;
use crate::deployment::Deployment;

const REPLY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Group {
    members: Vec<Member>,
    /// The node that was promoted last. A deposed one may still think that it is the primary.
    primary: usize,
}

struct Member {
    node: usize,
    port: u16,
    connection: Option<Connection>,
    paused: bool,
    was_replica: bool,
}

impl Group {
    /// The nodes that serve the first tag, in a deployment that has settled.
    pub fn find(deployment: &dyn Deployment) -> Self {
        let primary = deployment.primary_for(TAGS[0]);
        let member = |node: usize| Member {
            node,
            port: deployment.nodes()[node].port(),
            connection: None,
            paused: false,
            was_replica: node != primary,
        };
        let nodes = deployment.replicas_of(primary).into_iter().chain([primary]);
        Self {
            members: nodes.map(member).collect(),
            primary,
        }
    }

    pub fn nodes(&self) -> Vec<usize> {
        self.members.iter().map(|member| member.node).collect()
    }

    pub fn primary(&self) -> usize {
        self.primary
    }

    pub fn others(&self) -> Vec<usize> {
        let nodes = self.nodes().into_iter();
        nodes.filter(|&node| node != self.primary).collect()
    }

    /// A paused node is asked nothing.
    pub fn set_paused(&mut self, node: usize, paused: bool) {
        self.member(node).paused = paused;
    }

    pub fn refresh_roles(&mut self) {
        let mut primaries = Vec::new();
        for node in self.nodes() {
            let Some(Reply::Array(role)) = self.ask(node, "ROLE") else {
                continue;
            };
            let is_replica = role[0] == "slave";
            let was_replica = std::mem::replace(&mut self.member(node).was_replica, is_replica);
            if !is_replica {
                primaries.push(node);
                if was_replica {
                    self.primary = node;
                }
            }
        }
        if self.member(self.primary).was_replica {
            self.primary = primaries.pop().unwrap_or(self.primary);
        }
    }

    /// Whether the primary has a replica online.
    pub fn has_link(&mut self) -> bool {
        let role = self.ask(self.primary, "ROLE");
        matches!(role, Some(Reply::Array(role)) if role[0] == "master" && !role[2].items().is_empty())
    }

    /// Asks the primary for a lock that nobody else wants.
    pub fn grants(&mut self) -> bool {
        let name = Uuid::new_v4();
        let request = format!("LOCK.ACQUIRE {}{name} {name} 100", TAGS[0]);
        matches!(self.ask(self.primary, &request), Some(Reply::Array(_)))
    }

    /// Whether the primary's INFO has this line.
    pub fn reports(&mut self, line: &str) -> bool {
        let info = self.ask(self.primary, "INFO lock");
        matches!(&info, Some(text @ Reply::Bulk(_)) if text.text().lines().any(|it| it == line))
    }

    /// Nothing, if the node does not answer.
    pub fn ask(&mut self, node: usize, command: &str) -> Option<Reply> {
        let member = self.member(node);
        if member.paused {
            return None;
        }
        let reopen = || Connection::try_open(member.port).ok();
        let mut connection = member.connection.take().or_else(reopen)?;
        connection.set_timeout(REPLY_TIMEOUT);
        let reply = connection.try_call(command).ok()?;
        member.connection = Some(connection);
        Some(reply)
    }

    fn member(&mut self, node: usize) -> &mut Member {
        let member = self.members.iter_mut().find(|member| member.node == node);
        member.expect("the node is of this group")
    }
}
