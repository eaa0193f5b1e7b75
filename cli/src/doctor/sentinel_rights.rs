//! Whether a node lets the Sentinels' user fail it over. A Sentinel would find out only by trying.

use std::collections::BTreeSet;

use redis::{Connection, RedisResult, cmd};

use super::verdict::{Verdict, fail};

/// A Sentinel sends the first five as one transaction, so each of them is needed.
const NEEDED: [&str; 8] = [
    "MULTI",
    "SLAVEOF NO ONE",
    "CONFIG REWRITE",
    "CLIENT KILL TYPE normal",
    "EXEC",
    "INFO",
    "SUBSCRIBE __sentinel__:hello",
    "PUBLISH __sentinel__:hello x",
];

pub struct Denial {
    user: String,
    command: &'static str,
}

impl Denial {
    pub fn find(connection: &mut Connection) -> RedisResult<Option<Self>> {
        let clients: String = cmd("CLIENT").arg("LIST").query(connection)?;
        for user in BTreeSet::from_iter(clients.lines().filter_map(user_of_sentinel)) {
            for command in NEEDED {
                let words = Vec::from_iter(command.split(' '));
                let reply: String = cmd("ACL").arg(("DRYRUN", user, words)).query(connection)?;
                if reply != "OK" {
                    let user = user.to_owned();
                    return Ok(Some(Self { user, command }));
                }
            }
        }
        Ok(None)
    }

    pub fn verdict(&self) -> Verdict {
        let Self { user, command } = self;
        fail(
            format!("the Sentinels log in as {user}, who may not run {command}"),
            "give that user the rules of sentinel in deploy/users.conf",
        )
    }
}

/// A Sentinel names its connection `sentinel-ID-cmd`.
fn user_of_sentinel(client: &str) -> Option<&str> {
    let field = |name| client.split(' ').find_map(|word| word.strip_prefix(name));
    field("name=sentinel-").filter(|rest| rest.ends_with("-cmd"))?;
    field("user=")
}
