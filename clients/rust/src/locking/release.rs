//! Freeing an owner's keys, in the background if the server does not answer in time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::Cmd;

use super::call::{Call, KeysLeft};
use super::session::log;
use super::terms::{Terms, option};
use crate::error::{Error, Result};
use crate::io::cancel::Cancel;
use crate::net::connection::Connection;

/// How long a release that nobody waits for is resent. A stopped server may run an acquire that late.
const IN_BACKGROUND: Duration = Duration::from_secs(600);
/// How long the server refuses an acquire that was delayed. TCP has given up on it by then.
const BAR: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Release {
    /// Without any, it also ends the owner's wait, and any grant that it has.
    pub tokens: Vec<u64>,
    /// The end of a minimum hold.
    pub not_before: Option<Instant>,
    /// A copy of the acquire may arrive yet.
    pub bars: bool,
    /// Kept until the release is over, since that could free a new grant of the same owner.
    pub _claim: Option<Box<dyn Send + Sync>>,
}

impl Release {
    /// Fails with a loss if a key was gone before. If it fails for lack of time, it goes on in the background.
    pub async fn send(self, mut call: Call) -> Result<()> {
        let mut left = call.all_keys();
        let outcome = self.free(&mut call, &mut left).await;
        if !left.is_empty() {
            let (session, terms) = (Arc::clone(&call.session), Arc::clone(&call.terms));
            call.deadline += IN_BACKGROUND;
            let rest = Box::pin(async move {
                match self.free(&mut call, &mut left).await {
                    Ok(()) | Err(Error::Lost(_)) => {}
                    Err(error) => log!(warn, call.terms, error, "gave up a release"),
                }
            });
            session.in_background(&session.releases, &terms, rest);
        }
        outcome
    }

    /// Writes it on a connection that is about to close. A server that was stopped runs this right after
    /// the acquire before it, even if this process has gone by then and no other connection got through.
    pub async fn leave_on(&self, mut connection: Connection, call: &mut Call) {
        let (mut commands, moment) = (redis::pipe(), Duration::from_millis(10));
        // The server would find the connection closed before it had read a release for each key. So
        // a re-entry ties the others to the connection. The bar on the first refuses a later acquire.
        if call.terms.keys.len() > 1 {
            let mut tied = Terms::clone(&call.terms);
            tied.keys.remove(0);
            tied.linger = Some(Duration::ZERO);
            commands.add_command(tied.acquire(Duration::ZERO, None));
        }
        commands.add_command(self.command(call, 0));
        let _ = (connection.exchange(commands, moment, &Cancel::default())).await;
    }

    async fn free(&self, call: &mut Call, left: &mut KeysLeft) -> Result<()> {
        let mut loss = None;
        let failed = |error: &Error, call: &Call| {
            match error.loss() {
                // Most likely an earlier request, which was not answered or not confirmed, has freed it.
                Some(_) if call.may_have_run => {}
                Some(gone) => loss = Some(gone),
                None => error.unless_passing()?,
            }
            Ok(())
        };
        let command = |key, call: &Call| Ok(self.command(call, key));
        let outcome = call.send_each(left, command, failed).await.map(drop);
        loss.map_or(outcome, |loss| Err(loss.into()))
    }

    pub fn command(&self, call: &Call, key: usize) -> Cmd {
        // Without a token, a late copy of this release could free the owner's next grant.
        let bars = self.bars || (self.tokens.is_empty() && call.may_run_late);
        let after = self
            .not_before
            .map(|at| at.saturating_duration_since(Instant::now()));
        let mut command = call.terms.command("LOCK.RELEASE", key);
        command.arg((
            "HOLDS",
            0,
            self.tokens.get(key).map(|token| ("TOKEN", token)),
        ));
        command.arg(option("AFTER", after.filter(|after| !after.is_zero())));
        command.arg(option("BAR", bars.then_some(BAR)));
        command
    }
}
