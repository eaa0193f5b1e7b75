//! One holder's time in a lock: its renewals, and its loss.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};
use std::{mem, thread};

use event_listener::Event;
use redis::{Cmd, Value};

use super::call::{Call, Purpose};
use super::claims::Claim;
use super::lease::{Lease, Moment};
use super::session::{Session, log};
use super::terms::{FOREVER, Mode, Terms};
use super::watchdog::{Alarm, Watched};
use crate::error::{Error, Loss, Result};
use crate::event::EventKind;
use crate::net::connection::Connection;

/// A short lease must leave time to resend a renewal, yet the server must have time to confirm one.
const LEAST_PATIENCE: Duration = Duration::from_millis(600);
const MOST_SPARE_BINDINGS: usize = 8;

pub struct Grant {
    pub session: Arc<Session>,
    pub terms: Arc<Terms>,
    pub tokens: Vec<u64>,
    /// When the reply came, which is no earlier than the grant.
    pub began_at: Moment,
    /// A copy of the acquire may be still on its way.
    pub may_run_late: bool,
    /// The connections to which an ephemeral grant may be bound, with the likeliest last.
    pub binding: async_lock::Mutex<Vec<Connection>>,
    state: Mutex<State>,
    ended: Event,
    /// Held while the hook is told of a loss, so that it hears before the holder.
    loss_reported: Once,
}

// The caller's code never runs while a part of a grant is locked.
impl UnwindSafe for Grant {}
impl RefUnwindSafe for Grant {}

pub struct State {
    pub lease: Lease,
    pub mode: Mode,
    pub holds: u32,
    pub claim: Option<Claim<Grant>>,
    /// The first end stands.
    pub end: Option<End>,
    pub on_loss: Vec<Box<dyn FnOnce(Loss) + Send>>,
    /// `None` while a renewal is under way, and without a watchdog.
    renew_at: Option<Moment>,
    /// Why the last renewal failed, with the server's code if it gave one.
    failure: Option<(Error, Option<String>)>,
    alarm: Option<Alarm>,
}

#[derive(Clone, PartialEq)]
pub enum End {
    Released,
    Exported,
    MaxHold,
    Lost(Loss),
}

impl State {
    pub fn check(&self) -> Result<(), Loss> {
        Err(match &self.end {
            None => return Ok(()),
            Some(End::Lost(loss)) => loss.clone(),
            Some(End::MaxHold) => Loss::NotRenewed {
                cause: "its maximum hold is over".into(),
            },
            Some(_) => Loss::NotHeld {
                cause: "it was exported or released".into(),
            },
        })
    }

    fn loss(&self) -> Option<Loss> {
        let is_lost = matches!(self.end, Some(End::Lost(_) | End::MaxHold));
        is_lost.then(|| self.check().err())?
    }
}

impl Grant {
    /// A grant with one hold, from the `call` that has just brought it.
    pub fn start(
        call: &mut Call,
        tokens: Vec<u64>,
        lease: Lease,
        claim: Option<Claim<Self>>,
    ) -> Arc<Self> {
        let (terms, began_at) = (&call.terms, Moment::now());
        // The reply may have been long on its way.
        let used = (lease.period).saturating_sub(lease.end.monotonic - began_at.monotonic);
        let renew_at = began_at + lease.renewal_interval(terms).saturating_sub(used);
        let grant = Arc::new(Self {
            session: Arc::clone(&call.session),
            terms: Arc::clone(terms),
            tokens,
            began_at,
            may_run_late: call.may_run_late,
            binding: Vec::from_iter(call.connection.take_if(|_| terms.linger.is_some())).into(),
            state: Mutex::new(State {
                lease,
                mode: terms.mode,
                holds: 1,
                claim: None,
                end: None,
                on_loss: Vec::new(),
                renew_at: (!terms.without_watchdog).then_some(renew_at),
                failure: None,
                alarm: None,
            }),
            ended: Event::new(),
            loss_reported: Once::new(),
        });
        grant.update(|state| {
            state.claim = claim.inspect(|claim| claim.fulfil(&grant));
            grant.set_alarm(state);
        });
        grant
    }

    /// The one way to the state. It reads the clocks first, and announces an end afterwards.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock().expect("a grant never panics");
        if state.end.is_none() {
            state.end = self.end_by_time(&state);
        }
        let result = change(&mut state);
        if state.end.is_none() {
            return result;
        }
        let (alarm, handlers, loss) = (
            state.alarm.take(),
            mem::take(&mut state.on_loss),
            state.loss(),
        );
        drop(state);
        if let Some(loss) = loss {
            self.report_loss(&loss);
            for handler in handlers {
                let loss = loss.clone();
                thread::spawn(move || handler(loss));
            }
        }
        if let Some(alarm) = alarm {
            self.session.watchdog.cancel(alarm);
            self.ended.notify(usize::MAX);
        }
        result
    }

    pub fn check(&self) -> Result<(), Loss> {
        self.update(|state| state.check())
    }

    pub fn report_loss(&self, loss: &Loss) {
        self.loss_reported.call_once(|| {
            log!(warn, self.terms, loss, "lost a lock");
            self.session.report(&self.terms, EventKind::Loss(loss));
        });
    }

    /// Waits until the holder can no longer count on the lock, or at most for `time`.
    pub async fn wait_for_loss(&self, time: Duration) -> Option<Loss> {
        let until = Instant::now() + time.min(FOREVER);
        loop {
            let (ended, loss) = (self.ended.listen(), self.check().err());
            if loss.is_some() || Instant::now() >= until {
                return loss;
            }
            self.session.driver.wait(ended, until).await;
        }
    }

    /// Gives the lease that the server has confirmed.
    pub async fn renew(&self, length: Option<Duration>) -> Result<Lease> {
        let mut call = Call::new(&self.session, &self.terms, Purpose::Renewal);
        let period = self.update(|state| state.lease.period);
        call.patience = call.patience.min((period / 4).max(LEAST_PATIENCE));
        let command = |binds| move |key| self.terms.renew(key, self.tokens[key], length, binds);
        let replies = if self.terms.linger.is_none() {
            self.change(&mut call, command(false)).await?
        } else {
            // An old connection stays open until another has surely taken all of the keys over.
            let mut binding = self.binding.lock().await;
            (call.connection, call.most_kept) =
                (binding.pop_if(|it| !it.is_busy()), MOST_SPARE_BINDINGS);
            let mut outcome = self.change(&mut call, command(true)).await;
            if outcome.is_ok() {
                binding.clear();
                call.kept.retain(|_| self.tokens.len() > 1);
            } else if call.code.as_deref() == Some("OOM") {
                // A full server refuses a re-entry, but not a renewal.
                outcome = self.change(&mut call, command(false)).await;
            }
            binding.append(&mut call.kept);
            binding.extend(call.connection.take());
            outcome?
        };
        let lease = Lease::renewed(&self.terms, &replies);
        self.update(|state| {
            // A loss is final, even if the reply came just after it.
            state.check()?;
            state.failure = None;
            if lease.end.instant() > state.lease.end.instant() {
                state.lease.end = lease.end;
            }
            Ok(lease)
        })
    }

    pub async fn downgrade(&self) -> Result<()> {
        // It may take effect without a reply, so the holder is no writer from now on.
        self.update(|state| (state.mode.is_shared, state.mode.limit) = (true, None));
        let command = |key| {
            let mut command = self.terms.command("LOCK.DOWNGRADE", key);
            command.arg(("TOKEN", self.tokens[key])).take()
        };
        let mut call = Call::new(&self.session, &self.terms, Purpose::Other);
        self.change(&mut call, command).await?;
        Ok(self.check()?)
    }

    /// Sends each key's command, for as long as the lock is held.
    async fn change(
        &self,
        call: &mut Call,
        command: impl Fn(usize) -> Cmd,
    ) -> Result<Vec<(Value, Moment)>> {
        let failed = |error: &Error, call: &Call| {
            self.update(|state| {
                state.end = state.end.take().or_else(|| error.loss().map(End::Lost));
                state.check()?;
                // The server's own words say more than a silence that follows them.
                let code = call.code.clone();
                state
                    .failure
                    .take_if(|(_, old)| old.is_none() || code.is_some());
                state.failure.get_or_insert((error.clone(), code));
                error.unless_passing()
            })
        };
        let command = |key, _: &Call| Ok(self.check().map(|()| command(key))?);
        call.send_each(&mut call.all_keys(), command, failed).await
    }

    async fn renew_on_schedule(self: Arc<Self>) {
        let started_at = Moment::now();
        let outcome = self.renew(self.terms.chosen_lease).await;
        if let Some(error) = outcome
            .as_ref()
            .err()
            .filter(|it| !matches!(it, Error::Lost(_)))
        {
            log!(warn, self.terms, error, "a renewal failed");
        }
        self.update(|state| {
            state.renew_at = Some(match outcome {
                Ok(lease) => {
                    state.lease.period = lease.period;
                    started_at + lease.renewal_interval(&self.terms)
                }
                Err(_) => Moment::now() + state.lease.period / 20,
            });
            self.set_alarm(state);
        });
    }

    fn max_hold_ends_at(&self) -> Option<Instant> {
        Some((self.began_at + self.terms.max_hold?).instant())
    }

    fn end_by_time(&self, state: &State) -> Option<End> {
        let (gives_up_at, now) = (state.lease.gives_up_at(&self.terms), Instant::now());
        if self
            .max_hold_ends_at()
            .is_some_and(|at| at <= now.min(gives_up_at))
        {
            return Some(End::MaxHold);
        }
        let cause = match &state.failure {
            _ if now < gives_up_at => return None,
            Some((error, _)) => error.to_string(),
            None if self.terms.without_watchdog => "it has no watchdog".to_owned(),
            None if state.renew_at.is_none() => "the server did not answer".to_owned(),
            None => "this process was paused or blocked".to_owned(),
        };
        Some(End::Lost(Loss::NotRenewed { cause }))
    }

    fn set_alarm(self: &Arc<Self>, state: &mut State) {
        let Session {
            watchdog, driver, ..
        } = &*self.session;
        if state.end.is_none() {
            let times = [state.renew_at.map(Moment::instant), self.max_hold_ends_at()];
            let at = times
                .into_iter()
                .flatten()
                .fold(state.lease.gives_up_at(&self.terms), Instant::min);
            let replaced = state.alarm.replace(watchdog.set(driver, at, self.clone()));
            replaced.inspect(|&alarm| watchdog.cancel(alarm));
        }
    }
}

impl Watched for Grant {
    fn wake(self: Arc<Self>) {
        let is_due = self.update(|state| {
            let is_due = |at: &mut Moment| at.instant() <= Instant::now();
            let is_due = state.end.is_none() && state.renew_at.take_if(is_due).is_some();
            self.set_alarm(state);
            is_due
        });
        if is_due {
            let renewal = Box::pin(Arc::clone(&self).renew_on_schedule());
            self.session
                .in_background(&self.session.renewals, &self.terms, renewal);
        }
    }
}
