//! `holdfast watch`.

use std::time::SystemTime;

use anyhow::Result;
use holdfast_client::{Client, Error};
use serde::Serialize;

use crate::output::{Format, Name, complain};
use crate::words::key;

#[derive(clap::Args)]
pub struct Options {
    /// The lock's key
    #[arg(value_parser = key())]
    key: Name,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Change {
    time: String,
    #[serde(flatten, serialize_with = "crate::output::key_field")]
    key: Name,
    #[serde(flatten, serialize_with = "crate::output::owner_field")]
    owner: Option<Name>,
    token: Option<u64>,
}

/// Goes on until it is interrupted. Once it has begun, it outlasts any time without a server.
pub fn watch(client: &Client, options: &Options) -> Result<u8> {
    let mut watcher = client.watch(&options.key.0);
    let mut leader = watcher.next_leader()?;
    loop {
        let change = Change {
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            key: options.key.clone(),
            owner: leader.as_ref().map(|leader| Name(leader.owner.clone())),
            token: leader.map(|leader| leader.token),
        };
        let Change { time, key, .. } = &change;
        let line = match change.owner.as_ref().zip(change.token) {
            Some((owner, token)) => format!("{time} {key} is held by {owner} (token {token})"),
            None => format!("{time} {key} has no holder"),
        };
        options.format.print_line(&change, &line)?;
        leader = loop {
            match watcher.next_leader() {
                Err(error @ Error::Unreachable { .. }) => {
                    complain(format_args!("{error}; still trying"))
                }
                outcome => break outcome?,
            }
        };
    }
}
