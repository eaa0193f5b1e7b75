//! Whether a node's users may do their part in a failover. They would find out only by trying.

use std::collections::BTreeSet;
use std::time::Duration;

use holdfast_client::Node;
use redis::{Connection, cmd};

use super::facts::Facts;
use super::verdict::{Checked, Verdict, fail, warn};

/// A Sentinel sends the last five as one transaction, so each of them is needed.
const FOR_SENTINELS: [&str; 8] = [
    "INFO",
    "SUBSCRIBE __sentinel__:hello",
    "PUBLISH __sentinel__:hello x",
    "MULTI",
    "SLAVEOF NO ONE",
    "CONFIG REWRITE",
    "CLIENT KILL TYPE normal",
    "EXEC",
];
const FOR_REPLICAS: [&str; 3] = ["REPLCONF", "PSYNC ? -1", "LOCK.FOLLOW report"];

/// Nothing if all is allowed, and where the node will not say.
pub fn all(node: &Node, facts: &Facts, deployment: &[&Facts], timeout: Duration) -> Vec<Checked> {
    let (sentinels, followers) = (&facts.logins.sentinels, followers(facts, deployment));
    let is_asked = !(sentinels.is_empty() && followers.is_empty());
    let Some(Ok(mut connection)) = is_asked.then(|| node.connect(timeout)) else {
        return Vec::new();
    };
    let mut denial = |user, needed| Denial::find(&mut connection, user, needed);
    let of_sentinels = sentinels.iter().find_map(|it| denial(it, &FOR_SENTINELS));
    // One follower is enough for the group to go on.
    let of_followers = followers.iter().map(|it| denial(it, &FOR_REPLICAS));
    let of_followers = of_followers.reduce(Option::and).flatten();
    let verdicts = [
        of_sentinels.map(|it| ("sentinel", it.of_sentinels())),
        of_followers.map(|it| ("failover", it.of_replicas())),
    ];
    verdicts.into_iter().flatten().collect()
}

/// The users as whom the other replicas would log in, if `node` were promoted and needed them.
fn followers<'a>(node: &Facts, deployment: &[&'a Facts]) -> BTreeSet<&'a String> {
    let needs_them = node.count("lock_following") == 1
        && node.count("lock_is_member") == 1
        && node.count("lock_members") > 2;
    let is_in_group = |it: &&&Facts| it.info("master_replid") == node.info("master_replid");
    let group = deployment.iter().filter(|it| needs_them && is_in_group(it));
    group.flat_map(|it| &it.logins.replicas).collect()
}

struct Denial<'a> {
    user: &'a str,
    command: &'a str,
    /// The node has no command of that name.
    is_renamed: bool,
}

impl<'a> Denial<'a> {
    fn find(connection: &mut Connection, user: &'a str, needed: &[&'a str]) -> Option<Self> {
        needed.iter().find_map(|&command| {
            let words = Vec::from_iter(command.split(' '));
            let reply = (cmd("ACL").arg(("DRYRUN", user, words))).query::<String>(connection);
            let is_renamed = match reply.as_deref().map_err(|it| it.detail()) {
                Ok("OK") => return None,
                Ok(_) => false,
                Err(Some(text)) if text == format!("User '{user}' not found") => false,
                Err(Some(text)) if text.starts_with("Command '") => true,
                Err(_) => return None,
            };
            Some(Self {
                user,
                command,
                is_renamed,
            })
        })
    }

    fn of_sentinels(&self) -> Verdict {
        let Self { user, command, .. } = self;
        if self.is_renamed {
            return warn(
                format!("the Sentinels need {command}, which is renamed or removed"),
                "undo that, unless they have the new name from sentinel rename-command",
            );
        }
        fail(
            format!("the Sentinels log in as {user}, who may not run {command}"),
            "give that user the rules of sentinel in deploy/users.conf",
        )
    }

    fn of_replicas(&self) -> Verdict {
        let Self { user, command, .. } = self;
        fail(
            format!(
                "as a primary it could not grant: replicas log in as {user}, who may not run {command} here"
            ),
            "give that user the rules of replication in deploy/users.conf, on every node",
        )
    }
}
