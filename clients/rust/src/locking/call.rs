//! One thing asked of the server, with all of its resends.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, RedisError, Value};

use super::lease::Moment;
use super::queue::Place;
use super::session::{Session, log};
use super::terms::Terms;
use crate::error::{Error, Result, timed_out};
use crate::event::EventKind;
use crate::io::cancel::Cancel;
use crate::net::connection::{Connection, last_reply};
use crate::net::node::Node;

const MOST_REDIRECTIONS: usize = 5;
/// Far below the 2 seconds for which the server keeps an absent waiter's place.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// It decides how a call gets its connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Acquire,
    /// It never queues behind other calls.
    Renewal,
    Release,
    Other,
}

pub struct Call {
    pub session: Arc<Session>,
    pub terms: Arc<Terms>,
    pub purpose: Purpose,
    /// Nothing is resent after it.
    pub deadline: Instant,
    /// How long a reply may be overdue before its connection counts as silent.
    pub patience: Duration,
    pub cancel: Cancel,
    /// The connection to use next. Afterwards, the one that answered or has yet to.
    pub connection: Option<Connection>,
    /// Connections that failed after they may have changed a lock. They stay open, because an
    /// ephemeral grant may be bound to one, or a release may have to follow an acquire on it.
    pub kept: Vec<Connection>,
    pub most_kept: usize,
    /// When the latest request was sent.
    pub sent_at: Moment,
    /// A request that failed may have taken effect.
    pub may_have_run: bool,
    /// A request may even be still on its way.
    pub may_run_late: bool,
    /// How many requests in a row have failed, and the last one's code.
    failures: u32,
    pub code: Option<String>,
}

/// The keys that are still to be answered, each with whether an earlier request for it may have run.
pub type KeysLeft = VecDeque<(usize, bool)>;

impl Call {
    pub fn new(session: &Arc<Session>, terms: &Arc<Terms>, purpose: Purpose) -> Self {
        let now = Moment::now();
        Self {
            session: Arc::clone(session),
            terms: Arc::clone(terms),
            purpose,
            deadline: now.monotonic + session.timeout,
            patience: session.patience(),
            cancel: Cancel::default(),
            connection: None,
            kept: Vec::new(),
            most_kept: 0,
            sent_at: now,
            may_have_run: false,
            may_run_late: false,
            failures: 0,
            code: None,
        }
    }

    pub fn all_keys(&self) -> KeysLeft {
        (0..self.terms.keys.len()).map(|key| (key, false)).collect()
    }

    /// Sends a command that may block for `wait`, until it is answered.
    pub async fn request<T: FromRedisValue>(&mut self, command: &Cmd, wait: Duration) -> Result<T> {
        loop {
            let error = match self.send(0, wait, |_| Ok(command.clone())).await {
                Err(error) => error,
                reply => return reply,
            };
            self.prepare_resend(error).await?;
        }
    }

    /// Sends a command for each key until it is answered, and gives each reply with its time of sending.
    /// `failed` hears of each error, and can end the call. The keys take turns, so that one which
    /// is refused does not hold up the others.
    pub async fn send_each(
        &mut self,
        left: &mut KeysLeft,
        command: impl Fn(usize, &Self) -> Result<Cmd>,
        mut failed: impl FnMut(&Error, &Self) -> Result<()>,
    ) -> Result<Vec<(Value, Moment)>> {
        let mut replies = Vec::new();
        while let Some((key, may_have_run)) = left.pop_front() {
            self.may_have_run = may_have_run;
            match self
                .send(key, Duration::ZERO, |call| command(key, call))
                .await
            {
                Ok(reply) => replies.push((reply, self.sent_at)),
                Err(error) => {
                    failed(&error, self)?;
                    if error.may_pass() {
                        // The other keys would meet the same silence.
                        let place = if self.code.is_none() { 0 } else { left.len() };
                        left.insert(place, (key, self.may_have_run));
                        self.prepare_resend(error).await?;
                    }
                }
            }
        }
        Ok(replies)
    }

    /// Makes one request, which may block for `wait`, and follows its redirections.
    pub async fn send<T: FromRedisValue>(
        &mut self,
        key: usize,
        wait: Duration,
        command: impl Fn(&Self) -> Result<Cmd>,
    ) -> Result<T> {
        let (session, terms) = (Arc::clone(&self.session), Arc::clone(&self.terms));
        let (router, key) = (&session.router, &terms.keys[key]);
        self.code = None;
        let mut node = match router.known_primary(key).filter(|_| self.failures == 0) {
            Some(node) => node,
            // Boxed, so that the usual call's future is small.
            None => Box::pin(router.find_primary(key, self.patience)).await?,
        };
        let is_queued = wait.is_zero() && self.purpose != Purpose::Renewal;
        let place = is_queued.then(|| session.call_queue.join(&node));
        if let Some(place) = &place
            && !self
                .await_turn(place, self.deadline + self.patience)
                .await?
        {
            return Err(node.error(timed_out()));
        }
        let mut is_asking = false;
        for redirections in 0.. {
            self.cancel.check()?;
            let is_reused = self.connection.is_some();
            if !is_reused {
                self.connection = Some(self.connect(&node).await?);
            }
            let mut commands = redis::pipe();
            if is_asking {
                commands.cmd("ASKING");
            }
            commands.add_command(command(self)?);
            self.sent_at = Moment::now();
            let connection = self.connection.as_mut().expect("it is connected");
            let replies = (connection.exchange(commands, wait + self.patience, &self.cancel)).await;
            if replies.is_err() {
                self.cancel.check()?;
            }
            let error = match replies.and_then(last_reply) {
                Ok(reply) => {
                    self.failures = 0;
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let connection = self.connection.take().expect("it has just been used");
            let redirection = error.redirect_node().and_then(|(address, _slot)| {
                let (host, port) = address.rsplit_once(':')?;
                Some(connection.node.sibling(host, port.parse().ok()?))
            });
            let Some(next) = redirection.filter(|_| redirections < MOST_REDIRECTIONS) else {
                return Err(self.fail(connection, is_reused, error));
            };
            (node, is_asking) = (next, error.code() == Some("ASK"));
            if !is_asking {
                router.slot_moved(key, &node);
            }
            match is_reused && self.kept.len() < self.most_kept {
                true => self.kept.push(connection),
                false => router.pool.put_back(connection),
            }
        }
        unreachable!("the last redirection is an error")
    }

    /// Pauses after a failure, and logs it. It fails if the call must end instead.
    pub async fn prepare_resend(&mut self, error: Error) -> Result<()> {
        if !error.may_pass() || Instant::now() >= self.deadline {
            return Err(error);
        }
        log!(info, self.terms, error, "sending a request again");
        let cause = self.code.as_deref();
        self.session
            .report(&self.terms, EventKind::Resend { cause });
        self.failures += 1;
        let pause = Duration::from_millis(1 << self.failures.min(10));
        self.session.sleep(pause.min(LONGEST_PAUSE)).await;
        self.cancel.check()
    }

    /// Waits in a queue, and tells whether the turn came in time.
    pub async fn await_turn(&mut self, place: &Place<'_>, until: Instant) -> Result<bool> {
        while let Some(admission) = place.admission() {
            self.cancel.check()?;
            if Instant::now() >= until {
                return Ok(false);
            }
            self.session
                .driver
                .wait(admission, self.cancel.next_look(until))
                .await;
        }
        Ok(true)
    }

    pub fn put_back(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.session.router.pool.put_back(connection);
        }
    }

    async fn connect(&mut self, node: &Node) -> Result<Connection> {
        let (router, purpose, patience) = (&self.session.router, self.purpose, self.patience);
        let cancel = &self.cancel;
        let connection = async {
            let mut connection = match purpose {
                // A release that met a closed connection would count as one that may have run.
                Purpose::Release => router.pool.take_open(node, patience).await?,
                _ => router.pool.take(node, patience).await?,
            };
            // An acquire that goes unanswered keeps its connection open. A crowd must not be able
            // to open one for each waiter while the server is stopped.
            if purpose == Purpose::Acquire {
                connection.greet(patience, cancel).await?;
            }
            Ok(connection)
        };
        connection.await.inspect_err(|_| router.distrust(node))
    }

    fn fail(&mut self, connection: Connection, is_reused: bool, cause: RedisError) -> Error {
        let (is_unanswered, is_silent) = (connection.is_busy(), cause.is_timeout());
        let may_have_run =
            is_unanswered || matches!(cause.code(), Some("UNCONFIRMED" | "UNBLOCKED"));
        self.may_have_run |= may_have_run;
        // An owner that may be used again is not barred for an acquire whose connection merely closed.
        let is_spared = self.terms.is_named && self.purpose != Purpose::Release;
        self.may_run_late |= is_silent || (is_unanswered && !is_spared);
        self.code = cause.code().map(str::to_owned);
        let error = connection.node.error(cause);
        if !error.may_pass() {
            self.connection = Some(connection);
            return error;
        }
        self.session.router.distrust(&connection.node);
        let is_open = is_silent || !is_unanswered;
        if is_open && (may_have_run || is_reused) && self.kept.len() < self.most_kept {
            self.kept.push(connection);
        }
        error
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.put_back();
    }
}
