//! `holdfast break`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::Result;
use holdfast_client::{Client, Error};
use redis::{Value, cmd};

use crate::exit;
use crate::inspect::look_up;
use crate::locks::Holder;
use crate::output::{Format, Name, complain, span};
use crate::words::key;

#[derive(clap::Args)]
pub struct Options {
    /// The lock's key
    #[arg(value_parser = key())]
    key: Name,
    /// Only the grant with this token
    #[arg(long, group = "holders")]
    token: Option<u64>,
    /// Only this owner
    #[arg(long, group = "holders")]
    owner: Option<OsString>,
    /// Every holder of a shared lock
    #[arg(long, group = "holders")]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl Options {
    fn selects(&self, holder: &Holder) -> bool {
        let is_owner = |owner: &OsString| owner.as_bytes() == holder.owner.0;
        self.token.is_none_or(|token| token == holder.token)
            && self.owner.as_ref().is_none_or(is_owner)
    }
}

pub fn break_lock(client: &Client, options: &Options, timeout: Duration) -> Result<u8> {
    let mut lock = look_up(client, &options.key, timeout)?;
    lock.holders.retain(|holder| options.selects(holder));
    let (name, count) = (&lock.key, lock.holders.len());
    if count > 1 && !options.all {
        let problem = format!("{name} has {count} holders; choose with --token, --owner or --all");
        return Err(Error::Invalid(problem).into());
    }
    let Name(key) = &options.key;
    let mut lines = Vec::new();
    for holder in &lock.holders {
        // Always by token: if this is sent twice, it must not hit the next holder.
        let (owner, token, held) = (&holder.owner, holder.token, span(holder.age_ms));
        let (removed, _): (Vec<Value>, _) =
            client.query(key, cmd("LOCK.BREAK").arg(key).arg("TOKEN").arg(token))?;
        lines.push(if removed.is_empty() {
            // It left just now, or an earlier copy of the command removed it.
            format!("{owner} (token {token}) is gone")
        } else {
            format!("removed {owner} (token {token}, held for {held})")
        });
    }
    options.format.print(&lock.holders, &lines)?;
    if count == 0 {
        match lock.holder_count {
            0 => complain(format_args!("{name} is not held")),
            _ => complain(format_args!("{name} has no such holder")),
        }
        return Ok(exit::NO);
    }
    Ok(exit::OK)
}
