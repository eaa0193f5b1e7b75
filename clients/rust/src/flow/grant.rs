//! One holder's time in a lock: what its guards and the scheduler share.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::time::{Duration, Instant};
use std::{mem, thread};

use event_listener::Event;

use super::call::Call;
use super::claims::Claim;
use super::link::Link;
use super::renewals::{Due, PlainRenewal};
use super::scheduler::Alarm;
use super::session::{Session, log};
use crate::error::{Error, Loss, Result};
use crate::event::EventKind;
use crate::io::driver::Task;
use crate::node::Node;
use crate::rules::commands::{Change, Subject};
use crate::rules::lease::{End, Lease};
use crate::rules::resends::Resends;
use crate::rules::terms::LONGEST;

pub struct Grant {
    pub session: Session,
    pub subject: Arc<Subject>,
    pub tokens: Vec<u64>,
    alarm_id: u64,
    state: Mutex<State>,
    ended: Event,
    /// Whoever sees a loss passes through this, so no holder hears of it before the hook has.
    loss_reported: Once,
    /// Locked for the whole of a change of count, so that the server sees the counts in order.
    pub counting: async_lock::Mutex<()>,
    /// The connection to which an ephemeral grant is bound.
    pub bound_link: async_lock::Mutex<Option<Link>>,
}

// The caller's code never runs while a part of a grant is locked.
impl UnwindSafe for Grant {}
impl RefUnwindSafe for Grant {}

pub struct State {
    pub lease: Lease,
    pub holds: u32,
    pub claim: Option<Claim<Grant>>,
    /// The server that answered last.
    node: Node,
    on_loss: Vec<Box<dyn FnOnce(Loss) + Send>>,
}

impl Grant {
    /// A grant with one hold, which the scheduler looks after from now on.
    pub fn start(
        session: &Session,
        claim: Claim<Self>,
        tokens: Vec<u64>,
        lease: Lease,
        node: Node,
        bound_link: Option<Link>,
    ) -> Arc<Self> {
        let grant = Arc::new(Self {
            session: session.clone(),
            subject: Arc::clone(&claim.subject),
            tokens,
            alarm_id: session.scheduler.new_id(),
            state: Mutex::new(State {
                lease,
                holds: 1,
                claim: None,
                node,
                on_loss: Vec::new(),
            }),
            ended: Event::new(),
            loss_reported: Once::new(),
            counting: async_lock::Mutex::new(()),
            bound_link: async_lock::Mutex::new(bound_link),
        });
        claim.fulfil(&Arc::downgrade(&grant));
        grant.update(|state, _| {
            state.claim = Some(claim);
            grant.set_alarm(&state.lease);
        });
        grant
    }

    /// The one way to the state. It reads the clock first, and announces an end afterwards.
    pub fn update<T>(&self, change: impl FnOnce(&mut State, Instant) -> T) -> T {
        let mut state = self.state();
        let (had_ended, now) = (state.lease.end().is_some(), Instant::now());
        state.lease.advance(now);
        let result = change(&mut state, now);
        let Some(end) = state.lease.end() else {
            return result;
        };
        let handlers = mem::take(&mut state.on_loss);
        drop(state);
        if let Some(loss) = end.loss() {
            self.report_loss(loss, end);
            for handler in handlers {
                thread::spawn(move || handler(loss));
            }
        }
        if !had_ended {
            self.session.scheduler.cancel_alarm(self.alarm_id);
            self.ended.notify(usize::MAX);
        }
        result
    }

    pub fn report_loss(&self, loss: Loss, end: End) {
        self.loss_reported.call_once(|| {
            match end {
                End::MaxHold => log!(warn, self.subject, "lost a lock: its maximum hold is over"),
                _ => log!(warn, self.subject, "lost a lock: {loss}"),
            }
            self.session.report(&self.subject, EventKind::Loss(loss));
        });
    }

    pub fn lease(&self) -> Lease {
        self.update(|state, _| state.lease)
    }

    pub fn on_loss(&self, handler: Box<dyn FnOnce(Loss) + Send>) {
        self.update(|state, _| state.on_loss.push(handler));
    }

    /// Waits until the holder can no longer count on the lock, or at most until `limit`.
    pub async fn wait_for_loss(&self, limit: Option<Instant>) -> Option<Loss> {
        loop {
            let (ended, lease) = (self.ended.listen(), self.lease());
            if lease.end().is_some() || limit.is_some_and(|limit| Instant::now() >= limit) {
                return lease.check().err();
            }
            let wake_at = limit.into_iter().fold(lease.gives_up_at(), Instant::min);
            self.session.driver.wait(ended, wake_at).await;
        }
    }

    pub async fn renew(&self, lease: Duration) -> Result<()> {
        let linger = self.lease().terms().linger;
        let mut bound_link = match linger {
            Some(_) => Some(self.bound_link.lock().await),
            None => None,
        };
        let mut call = self.call_within_lease()?;
        call.link = bound_link.as_mut().and_then(|link| link.take());
        let mut rebinds = false;
        let request = |same_link: bool| {
            self.lease().check()?;
            rebinds = !same_link;
            let change = match linger {
                Some(linger) if rebinds => Change::Bind { lease, linger },
                _ => Change::Renew { lease },
            };
            Ok(self.subject.change(&self.tokens, change).into())
        };
        let answer = call.send(request).await;
        if let Some(link) = bound_link.as_mut().filter(|_| answer.is_ok() || !rebinds) {
            **link = call.link.take();
        }
        let answer = self.note_loss(answer)?;
        Ok(self.update(|state, _| {
            state.node = answer.node;
            state.lease.extend(answer.sent_at, lease.min(LONGEST));
            state.lease.check()
        })?)
    }

    pub async fn send_within_lease(&self, change: Change) -> Result<()> {
        let commands = self.subject.change(&self.tokens, change);
        self.note_loss(self.call_within_lease()?.send_fixed(&commands).await)?;
        Ok(self.lease().check()?)
    }

    /// Sends a request that names the grant's lease, again if a default lease had to shrink.
    pub async fn with_lease<F>(&self, send: impl Fn(Duration) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        loop {
            let asked = self.lease().terms().lease();
            let Err(error) = send(asked).await else {
                return Ok(());
            };
            // Another call may have shrunk it meanwhile.
            self.update(|state, _| state.lease.shrink_to_fit(&error));
            if self.lease().terms().lease() == asked {
                return Err(error);
            }
        }
    }

    pub fn note_loss<T>(&self, outcome: Result<T>) -> Result<T> {
        let outcome = outcome.map_err(Error::for_holder);
        if let Err(Error::Lost(loss)) = outcome {
            self.update(|state, _| state.lease.finish(End::Lost(loss)));
        }
        outcome
    }

    /// A call that is not sent again once the lock is lost.
    fn call_within_lease(&self) -> Result<Call> {
        let lease = self.lease();
        lease.check()?;
        let resends = self.resends(&lease);
        Ok(Call::with(&self.session, &self.subject, resends))
    }

    fn resends(&self, lease: &Lease) -> Resends {
        let timeout = self.session.timeout;
        let give_up_at = lease.gives_up_at().min(Instant::now() + timeout);
        Resends::new(timeout.min(lease.terms().period() / 2), give_up_at)
    }

    async fn renew_on_schedule(self: Arc<Self>) {
        let started_at = Instant::now();
        let outcome = self.with_lease(|lease| self.renew(lease)).await;
        if let Err(error) = &outcome
            && !matches!(error, Error::Lost(_))
        {
            log!(
                warn,
                self.subject,
                error = error.to_string(),
                "a renewal failed"
            );
        }
        self.update(|state, now| {
            state.lease.end_renewal(started_at, outcome.is_ok(), now);
            self.set_alarm(&state.lease);
        });
    }

    fn set_alarm(self: &Arc<Self>, lease: &Lease) {
        if let Some(at) = lease.next_alarm() {
            (self.session.scheduler).set_alarm(self.alarm_id, at, self.clone());
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a grant never panics")
    }
}

impl Alarm for Grant {
    fn ring(self: Arc<Self>) {
        let server = self.update(|state, now| {
            let renews = state.lease.begin_renewal(now);
            self.set_alarm(&state.lease);
            renews.then(|| state.node.to_string())
        });
        if let Some(server) = server {
            self.session.renewals.add(server, self.clone());
        }
    }
}

impl Due for Grant {
    fn plain_renewal(&self) -> Option<PlainRenewal> {
        let (state, keys) = (self.lease(), &self.subject.keys);
        let (terms, lease) = (state.terms(), state.terms().lease());
        let is_plain = keys.len() == 1 && terms.linger.is_none();
        (is_plain && state.end().is_none()).then(|| PlainRenewal {
            key: keys[0].clone(),
            command: self
                .subject
                .change(&self.tokens, Change::Renew { lease })
                .remove(0),
            lease,
            reply_timeout: self.resends(&state).reply_timeout(Instant::now()),
        })
    }

    fn renewed(self: Arc<Self>, sent_at: Instant, lease: Duration) {
        self.update(|state, now| {
            state.lease.extend(sent_at, lease);
            state.lease.end_renewal(sent_at, true, now);
            self.set_alarm(&state.lease);
        });
    }

    fn renew_alone(self: Arc<Self>) -> Task<'static> {
        Box::pin(self.renew_on_schedule())
    }
}
