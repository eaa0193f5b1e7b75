//! One owner's attempt to get a lock. Unless it ends in a grant, it leaves nothing on the server.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use event_listener::{Event, EventListener};
use redis::Value;

use super::call::{Call, Purpose};
use super::claims::{Claim, Claimed, Claims};
use super::grant::Grant;
use super::hold::Hold;
use super::lease::Lease;
use super::release::Release;
use super::session::Session;
use super::terms::Terms;
use crate::error::{Error, Loss, Result};
use crate::event::EventKind;
use crate::io::cancel::Cancel;

/// A wait is sent in slices, so that a silent connection is noticed.
const LONGEST_SLICE: Duration = Duration::from_secs(2);
const SHORTEST_SLICE: Duration = Duration::from_millis(20);
/// How long a waiter's place holds others back between two slices.
const KEEP: Duration = Duration::from_secs(1);
/// How long an acquire that has failed stays for its withdrawal, which then goes on without it.
const WITHDRAWAL_PATIENCE: Duration = Duration::from_millis(500);

/// Token, holds, ttl-ms and waited-ms.
type Granted = (u64, u32, u64, u64);

struct Acquisition {
    call: Call,
    claim: Option<Claim<Grant>>,
    /// Taken when it ends.
    started_at: Option<Instant>,
    wait_ends_at: Instant,
    /// The server may be holding others back for this owner.
    keeps_place: bool,
}

pub async fn acquire(
    session: &Arc<Session>,
    claims: &Arc<Claims<Grant>>,
    terms: Terms,
    wait: Duration,
    cancel: Cancel,
) -> Result<Hold> {
    terms.validate()?;
    let mut call = Call::new(session, &Arc::new(terms), Purpose::Acquire);
    let started_at = call.sent_at.monotonic;
    call.deadline = call.deadline.max(started_at + wait);
    (call.cancel, call.most_kept) = (cancel, 1);
    let mut claim = None;
    while call.terms.is_named && claim.is_none() {
        match await_claim(claims, &mut call).await? {
            Ok(new) => claim = Some(new),
            Err(grant) => match Hold::enter(&grant, call.terms.mode) {
                // Its last hold has gone meanwhile.
                Err(_) if !has_claim(&grant) => {}
                outcome => return outcome,
            },
        }
    }
    let mut acquisition = Acquisition {
        call,
        claim,
        started_at: Some(started_at),
        wait_ends_at: started_at + wait,
        keeps_place: false,
    };
    let outcome = acquisition.run().await;
    if let Some(withdrawn) = acquisition.end(outcome.is_ok()) {
        let until = Instant::now() + WITHDRAWAL_PATIENCE;
        session.driver.wait(withdrawn, until).await;
    }
    outcome
}

/// The claim, or else the grant that has it. This waits for the owner's other acquire or release.
pub async fn await_claim(
    claims: &Arc<Claims<Grant>>,
    call: &mut Call,
) -> Result<Result<Claim<Grant>, Arc<Grant>>> {
    loop {
        match claims.claim(&call.terms, has_claim)? {
            Claimed::New(claim) => return Ok(Ok(claim)),
            Claimed::Taken(Some(grant)) => return Ok(Err(grant)),
            Claimed::Taken(None) if Instant::now() < call.deadline => call.cancel.check()?,
            Claimed::Taken(None) => {
                let address = "the server".to_owned();
                let cause = "this owner's earlier acquire or release is not over".to_owned();
                return Err(Error::Unreachable { address, cause });
            }
        }
        call.session.sleep(Duration::from_millis(5)).await;
    }
}

fn has_claim(grant: &Grant) -> bool {
    grant.update(|state| state.claim.is_some())
}

impl Acquisition {
    async fn run(&mut self) -> Result<Hold> {
        let (session, terms) = (Arc::clone(&self.call.session), Arc::clone(&self.call.terms));
        // The server can find a cycle only among waits that it sees.
        let place = (!terms.detect).then(|| session.key_queue.join(&terms.keys));
        if let Some(place) = &place {
            // A wait that ends before its turn still asks once, so that its answer is the server's.
            self.call.await_turn(place, self.wait_ends_at).await?;
        }
        // The lock may be free, so the first request does not queue behind a crowd of waiters.
        let (mut may_wait, mut was_late) = (session.wait_queue.load(()) < 1.0, false);
        loop {
            match self.ask(mem::replace(&mut may_wait, true)).await {
                Ok(None) => self.call.put_back(),
                Ok(Some((tokens, lease))) if lease.gives_up_at(&terms) > Instant::now() => {
                    let grant = Grant::start(&mut self.call, tokens, lease, self.claim.take());
                    return Ok(Hold::new(grant));
                }
                // The process may have been paused. Asking again renews the grant, or queues for a new one.
                Ok(Some(_)) if !mem::replace(&mut was_late, true) => self.call.may_have_run = true,
                Ok(Some(_)) => {
                    let cause = "its lease was over when the reply came".to_owned();
                    return Err(Loss::NotRenewed { cause }.into());
                }
                Err(error) => {
                    // A release needs to follow only a request that is unanswered.
                    self.call.kept.retain(|connection| connection.is_busy());
                    self.call.prepare_resend(error).await?;
                }
            }
        }
    }

    /// Sends one slice of the wait. Gives the tokens and the shortest lease, or `None` to ask again.
    async fn ask(&mut self, may_wait: bool) -> Result<Option<(Vec<u64>, Lease)>> {
        let (session, terms) = (Arc::clone(&self.call.session), Arc::clone(&self.call.terms));
        let time_left = |until: Instant| until.saturating_duration_since(Instant::now());
        let (call, until) = (&mut self.call, self.wait_ends_at);
        let place = (may_wait && Instant::now() < until).then(|| session.wait_queue.join(()));
        let slice = match &place {
            Some(place) if call.await_turn(place, until).await? => slice_of(&session),
            _ => Duration::ZERO,
        };
        let (wait, is_last) = (slice.min(time_left(until)), time_left(until) <= slice);
        let command = |_: &Call| Ok(terms.acquire(wait, (!is_last).then_some(KEEP)));
        let grants: Option<Vec<Granted>> = match terms.keys.len() {
            1 => call
                .send::<Option<_>>(0, wait, command)
                .await?
                .map(|it| vec![it]),
            _ => call.send(0, wait, command).await?,
        };
        let Some(grants) = grants else {
            // The server answers again, so a release would reach it on any connection.
            self.call.kept.clear();
            if !wait.is_zero() {
                self.keeps_place = !is_last;
            }
            return if is_last { Err(Error::Busy) } else { Ok(None) };
        };
        let least = |field: fn(&Granted) -> u64| grants.iter().map(field).min().unwrap_or(0);
        let (sent_at, waited) = (self.call.sent_at, Duration::from_millis(least(|it| it.3)));
        let start = sent_at + waited.min(sent_at.monotonic.elapsed());
        let lease = Lease::new(&terms, start, least(|it| it.2));
        Ok(Some((grants.iter().map(|it| it.0).collect(), lease)))
    }

    /// If a request may have left something at the server, withdraws it in the background, and
    /// returns the event that comes when that is over.
    fn end(&mut self, granted: bool) -> Option<EventListener> {
        let waited = self.started_at.take()?.elapsed();
        let call = &mut self.call;
        call.session
            .report(&call.terms, EventKind::Wait { waited, granted });
        let cancelled = call.connection.take_if(|it| it.is_busy());
        if granted || !(cancelled.is_some() || call.may_have_run || self.keeps_place) {
            return None;
        }
        let mut withdrawal = Call::new(&call.session, &call.terms, Purpose::Release);
        let mut release = Release {
            bars: call.may_run_late,
            _claim: self.claim.take().map(|claim| Box::new(claim) as _),
            ..Release::default()
        };
        let (mut open, done) = (mem::take(&mut call.kept), Event::new());
        let withdrawn = done.listen();
        call.session.driver.spawn(Box::pin(async move {
            if let Some(mut connection) = cancelled {
                // An owner that may be used again is barred only if its request stays unanswered.
                if withdrawal.terms.is_named {
                    let end_wait = |call: &Call| Ok(release.command(call, 0));
                    let _ = withdrawal.send::<Value>(0, Duration::ZERO, end_wait).await;
                    let _ = connection
                        .receive(Instant::now() + LONGEST_SLICE + withdrawal.patience)
                        .await;
                }
                release.bars |= connection.is_busy();
                open.push(connection);
            }
            for connection in open.into_iter().filter(|_| release.bars) {
                release.leave_on(connection, &mut withdrawal).await;
            }
            let _ = release.send(withdrawal).await;
            done.notify(1);
        }));
        Some(withdrawn)
    }
}

impl Drop for Acquisition {
    fn drop(&mut self) {
        self.end(false);
    }
}

/// In a crowd, a slice is short enough for each waiter to be back while its place is kept.
pub fn slice_of(session: &Session) -> Duration {
    match session.wait_queue.load(()) {
        ..=1.0 => LONGEST_SLICE,
        load => KEEP.mul_f64(0.8 / load).max(SHORTEST_SLICE),
    }
}
