//! Who else is logged in to a node.

use std::collections::BTreeSet;

use redis::{Connection, RedisResult, cmd};

use crate::locks::client_field;

/// The users as whom other servers are logged in to a node.
#[derive(Default)]
pub struct Logins {
    pub sentinels: BTreeSet<String>,
    pub replicas: BTreeSet<String>,
}

impl Logins {
    pub fn ask(connection: &mut Connection) -> RedisResult<Self> {
        let clients: String = cmd("CLIENT").arg("LIST").query(connection)?;
        let mut logins = Self::default();
        for client in clients.lines() {
            let field = |name| client_field(client, name);
            let user = field("user=").map(str::to_owned);
            // A Sentinel names its connection `sentinel-ID-cmd`.
            if field("name=sentinel-").is_some_and(|rest| rest.ends_with("-cmd")) {
                logins.sentinels.extend(user);
            } else if field("flags=").is_some_and(|it| it.contains('S') && !it.contains('O')) {
                logins.replicas.extend(user);
            }
        }
        Ok(logins)
    }
}
