//! `holdfast history`.

use std::cmp::Reverse;
use std::time::Duration;

use anyhow::Result;
use holdfast_client::{Client, Error, Node};
use redis::{Cmd, cmd};
use serde::Serialize;

use crate::exit;
use crate::locks::Fields;
use crate::output::{Format, Name, span};
use crate::times::{Time, local, range, time};
use crate::words::key;

#[derive(clap::Args)]
pub struct Options {
    /// The lock's key
    #[arg(value_parser = key())]
    key: Name,
    /// Only grants that had the lock at or after this: 03:12, '2027-01-05 03:12' or '2h ago'
    #[arg(long, alias = "since", value_name = "WHEN", value_parser = time)]
    from: Option<Time>,
    /// Only grants that had the lock at or before this
    #[arg(long, alias = "until", value_name = "WHEN", value_parser = time)]
    to: Option<Time>,
    /// Only grants older than the one with this token, for the next page
    #[arg(long, value_name = "TOKEN", value_parser = clap::value_parser!(u64).range(1..1 << 53))]
    before: Option<u64>,
    /// How many of the newest to list, up to 1000
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..=1000))]
    count: u16,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Story<'a> {
    #[serde(flatten, serialize_with = "crate::output::key_field")]
    key: &'a Name,
    node: String,
    since_ms: u64,
    more: bool,
    grants: Vec<Grant>,
}

#[derive(Serialize)]
struct Grant {
    #[serde(flatten, serialize_with = "crate::output::owner_field")]
    owner: Name,
    token: u64,
    limit: u64,
    start_ms: u64,
    end_ms: u64,
    ending: Name,
    by: Option<Name>,
    kept_until_ms: Option<u64>,
}

/// Tells what the shards that answer know, and fails afterwards if any did not.
pub fn history(client: &Client, options: &Options, timeout: Duration) -> Result<u8> {
    let (key, (from, to)) = (
        &options.key,
        range(options.from.as_ref(), options.to.as_ref())?,
    );
    if from.zip(to).is_some_and(|(from, to)| from > to) {
        return Err(Error::Invalid("--from is later than --to".into()).into());
    }
    let question = |name| {
        let mut command = cmd(name);
        command.arg(&key.0).arg("COUNT").arg(options.count);
        for (name, value) in [("FROM", from), ("TO", to), ("BEFORE", options.before)] {
            command.arg(value.map(|value| (name, value)));
        }
        command
    };
    let (reply, home): (Fields, _) = client.query(&key.0, &question("LOCK.HISTORY"))?;
    let mut story = Story {
        key,
        node: home.to_string(),
        since_ms: 0,
        more: false,
        grants: Vec::new(),
    };
    story.add(reply, options.count.into())?;
    // The key's slot may once have been on any other shard.
    let (mut code, mut others) = (exit::OK, client.primaries()?);
    others.retain(|node| node.to_string() != story.node);
    for node in others {
        match ask(&node, &question("LOCK.SHARDHISTORY"), timeout) {
            Ok(reply) => story.add(reply, options.count.into())?,
            Err(error) => code = exit::report(&error),
        }
    }
    options.format.print(&story, &story.lines())?;
    Ok(code)
}

fn ask(node: &Node, question: &Cmd, timeout: Duration) -> Result<Fields> {
    let reply = question.query(&mut node.connect(timeout)?);
    Ok(reply.map_err(|error| node.error(error))?)
}

impl Story<'_> {
    /// Of a grant that moved between shards, the part that ended last counts.
    fn add(&mut self, reply: Fields, count: usize) -> Result<()> {
        for grant in reply.get::<Vec<Fields>>("grants")? {
            self.grants.push(Grant::new(grant)?);
        }
        (self.grants).sort_by_key(|it| {
            (
                Reverse(it.token),
                it.ending.0 == b"moved",
                Reverse(it.end_ms),
            )
        });
        self.grants.dedup_by_key(|it| it.token);
        self.since_ms = self.since_ms.max(reply.get("since-ms")?);
        self.more |= reply.get::<bool>("more")? || self.grants.len() > count;
        self.grants.truncate(count);
        Ok(())
    }

    fn lines(&self) -> Vec<String> {
        let (key, node) = (self.key, &self.node);
        let since = local(self.since_ms, "%F %T %:z");
        let mut lines = vec![format!(
            "The history of {key} on {node} is whole since {since}\n"
        )];
        lines.push(match self.grants.is_empty() {
            true => "No grant matches.".into(),
            false => "OWNER\tMODE\tTOKEN\tSTART\tEND\tHELD\tENDING".into(),
        });
        lines.extend(self.grants.iter().map(Grant::row));
        if let Some(Grant { token, .. }) = self.grants.last().filter(|_| self.more) {
            lines.push(format!("\nFor older grants, add --before {token}"));
        }
        lines
    }
}

impl Grant {
    fn new(fields: Fields) -> Result<Self> {
        Ok(Self {
            owner: Name(fields.get("owner")?),
            token: fields.get("token")?,
            limit: fields.get("limit")?,
            start_ms: fields.get("start-ms")?,
            end_ms: fields.get("end-ms")?,
            ending: Name(fields.get("ending")?),
            by: fields.get::<Option<_>>("by")?.map(Name),
            kept_until_ms: fields.get("kept-until-ms")?,
        })
    }

    fn row(&self) -> String {
        let (owner, token, ending) = (&self.owner, self.token, &self.ending);
        let mode = if self.limit == 1 {
            "exclusive"
        } else {
            "shared"
        };
        let exactly = |ms| local(ms, "%F %T%.3f");
        let (start, end) = (exactly(self.start_ms), exactly(self.end_ms));
        if ending.0 == b"held" {
            return format!(
                "{owner}\t{mode}\t{token}\t{start}\t-\t-\theld, with a lease until {end}"
            );
        }
        let detail = match (&self.by, self.kept_until_ms) {
            (Some(by), _) => format!(" by {by}"),
            (_, Some(until)) => format!(", with a minimum hold until {}", exactly(until)),
            _ => String::new(),
        };
        let held = span(self.end_ms.saturating_sub(self.start_ms));
        format!("{owner}\t{mode}\t{token}\t{start}\t{end}\t{held}\t{ending}{detail}")
    }
}
