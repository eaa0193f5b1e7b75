//! One request, sent until it is answered. Every request must therefore be safe to repeat.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, RedisResult, Value};

use super::link::Link;
use super::session::{Session, log};
use crate::error::{Error, Result, may_pass, timed_out};
use crate::event::EventKind;
use crate::node::Node;
use crate::rules::commands::{Subject, batch_len};
use crate::rules::failure::{Failure, all_or_error, leaves_doubt};
use crate::rules::resends::Resends;
use crate::rules::routes::redirection;

const MAX_REDIRECTS: usize = 5;
pub const CANCEL_POLL: Duration = Duration::from_millis(50);
/// How often a waiter asks whether it is still in the queue.
pub const CHECK_EVERY: Duration = Duration::from_secs(2);

pub struct Call {
    pub session: Session,
    pub subject: Arc<Subject>,
    resends: Resends,
    /// Whether each key matters by itself, so that one that is gone ends no resending for the others.
    releases: bool,
    pub cancel: Option<Arc<AtomicBool>>,
    /// Whether it matters that [`Self::in_doubt`] is not set by a connection that had closed.
    pub checks_link: bool,
    /// A connection to try first. Afterwards, the one that answered or has yet to.
    pub link: Option<Link>,
    /// Whether a request may have taken effect without a reply that says so.
    pub in_doubt: bool,
}

/// What one attempt sends.
#[derive(Default)]
pub struct Request {
    pub commands: Vec<Cmd>,
    pub blocks_for: Duration,
    /// Whether the owner stands in the key's queue meanwhile.
    pub queues: bool,
}

impl From<Vec<Cmd>> for Request {
    fn from(commands: Vec<Cmd>) -> Self {
        Self {
            commands,
            ..Self::default()
        }
    }
}

pub struct Answer {
    /// One for each command.
    pub replies: Vec<Value>,
    /// When the attempt that was answered began. Leases are counted from here.
    pub sent_at: Instant,
    pub node: Node,
}

impl Answer {
    /// The reply to a single command.
    pub fn parse<T: FromRedisValue>(&self) -> Result<T> {
        T::from_redis_value_ref(&self.replies[0]).map_err(|error| self.node.error(error.into()))
    }
}

impl Call {
    /// A call that is resent for the session's timeout beyond `wait`.
    pub fn new(session: &Session, subject: &Arc<Subject>, wait: Duration) -> Self {
        let give_up_at = Instant::now() + wait + session.timeout;
        Self::with(session, subject, Resends::new(session.timeout, give_up_at))
    }

    /// A call that releases the subject's keys.
    pub fn release(session: &Session, subject: &Arc<Subject>) -> Self {
        let mut call = Self::new(session, subject, Duration::ZERO);
        call.releases = true;
        call
    }

    pub fn with(session: &Session, subject: &Arc<Subject>, resends: Resends) -> Self {
        Self {
            session: session.clone(),
            subject: Arc::clone(subject),
            resends,
            releases: false,
            cancel: None,
            checks_link: false,
            link: None,
            in_doubt: false,
        }
    }

    /// Sends what `request` makes, which is told whether the first connection is still in use.
    pub async fn send(
        &mut self,
        mut request: impl FnMut(bool) -> Result<Request>,
    ) -> Result<Answer> {
        loop {
            let mut code = None;
            let error = match self.follow_redirects(&mut request, &mut code).await {
                Err(error) => error,
                answer => return answer,
            };
            let (text, cause) = (error.to_string(), code.as_deref());
            let pause = self.resends.after(error, Instant::now())?;
            log!(info, self.subject, error = text, "sending a request again");
            (self.session).report(&self.subject, EventKind::Resend { cause });
            self.session.driver.sleep(pause).await;
            self.leave_replaced_primary().await;
        }
    }

    /// For requests that are the same each time.
    pub async fn send_fixed(&mut self, commands: &[Cmd]) -> Result<Answer> {
        self.send(|_| Ok(commands.to_vec().into())).await
    }

    pub fn is_cancelled(&self) -> bool {
        (self.cancel.as_ref()).is_some_and(|flag| flag.load(Ordering::SeqCst))
    }

    /// A deposed primary can go on replying that it lacks replicas.
    async fn leave_replaced_primary(&mut self) {
        let timeout = self.timeout();
        if let Some(node) = self.link.as_ref().map(|link| link.node.clone())
            && self.session.router.is_replaced(&node, timeout).await
        {
            self.distrust(&node);
        }
    }

    /// One attempt. If a reply makes it fail, that one's code is left in `code`.
    async fn follow_redirects(
        &mut self,
        request: &mut impl FnMut(bool) -> Result<Request>,
        code: &mut Option<String>,
    ) -> Result<Answer> {
        let mut same_link = self.link.is_some();
        let (mut target, mut asking, mut redirects) = (None, false, 0);
        loop {
            if self.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let node = self.connect(target.as_ref()).await?;
            let failure = match self.exchange(asking, request(same_link)?).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            if let Failure::Redis(error) = &failure
                && let Some((address, _slot)) = error.redirect_node()
                && let Some((host, port)) = redirection(address)
                && redirects < MAX_REDIRECTS
            {
                let next = node.sibling(host, port);
                asking = error.code() == Some("ASK");
                if !asking {
                    (self.session.router).slot_moved(&self.subject.keys[0], next.clone());
                }
                self.put_back();
                (target, same_link, redirects) = (Some(next), false, redirects + 1);
                continue;
            }
            // A slow replica is no reason to close the connection to which a grant is bound.
            let keeps_link = same_link && failure.is_for_replicas();
            *code = failure.code().map(str::to_owned);
            let error = failure.into_error(node.to_string());
            if error.may_pass() && !keeps_link {
                self.distrust(&node);
            }
            return Err(error);
        }
    }

    /// Makes sure of [`Self::link`], and tells where it leads.
    async fn connect(&mut self, target: Option<&Node>) -> Result<Node> {
        loop {
            if let Some(link) = &self.link {
                return Ok(link.node.clone());
            }
            let (router, timeout) = (&self.session.router, self.timeout());
            let mut link = match target {
                Some(node) => router.link_to(node, timeout).await?,
                None => router.link_for(&self.subject.keys[0], timeout).await?,
            };
            if self.checks_link && link.was_idle && link.is_closed(timeout).await {
                router.distrust(&link.node);
            } else {
                self.link = Some(link);
            }
        }
    }

    async fn exchange(&mut self, asking: bool, request: Request) -> Result<Answer, Failure> {
        let was_in_doubt = std::mem::replace(&mut self.in_doubt, true);
        let (sent_at, mut replies) = (Instant::now(), Vec::new());
        for batch in request.commands.chunks(batch_len(&request.commands)) {
            let timeout = request.blocks_for + self.timeout();
            self.link().send(batch, asking, timeout)?;
            let until = Instant::now() + timeout;
            replies.extend(self.receive(until, request.queues).await?);
        }
        self.in_doubt = was_in_doubt || leaves_doubt(&replies);
        let replies = all_or_error(replies, self.releases)?;
        let node = self.link().node.clone();
        Ok(Answer {
            replies,
            sent_at,
            node,
        })
    }

    async fn receive(
        &mut self,
        until: Instant,
        queues: bool,
    ) -> Result<Vec<RedisResult<Value>>, Failure> {
        let mut check_at = queues.then(|| Instant::now() + CHECK_EVERY);
        loop {
            let poll_at = self.cancel.as_ref().map(|_| Instant::now() + CANCEL_POLL);
            let wake_at = check_at
                .into_iter()
                .chain(poll_at)
                .fold(until, Instant::min);
            if let Some(replies) = self.link().receive(wake_at).await? {
                return Ok(replies);
            } else if self.is_cancelled() {
                return Err(Failure::Cancelled);
            } else if wake_at == until {
                return Err(timed_out().into());
            } else if check_at == Some(wake_at) {
                let (node, timeout) = (self.link().node.clone(), self.timeout());
                if !is_queued(&self.session, &self.subject, &node, timeout).await {
                    // The owner may have left the queue with a grant, which is then on its way.
                    let replies = self.link().receive(Instant::now() + CANCEL_POLL).await?;
                    return replies.ok_or(Failure::NotQueued);
                }
                check_at = Some(Instant::now() + CHECK_EVERY);
            }
        }
    }

    fn link(&mut self) -> &mut Link {
        self.link.as_mut().expect("an attempt has a connection")
    }

    fn distrust(&mut self, node: &Node) {
        self.link = None;
        self.session.router.distrust(node);
    }

    fn put_back(&mut self) {
        if let Some(link) = self.link.take() {
            self.session.router.put_back(link);
        }
    }

    fn timeout(&self) -> Duration {
        self.resends.reply_timeout(Instant::now())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.put_back();
    }
}

/// Asks on another connection whether `node` is still the primary, and lists the owner as a waiter.
async fn is_queued(session: &Session, subject: &Subject, node: &Node, timeout: Duration) -> bool {
    let (router, timeout) = (&session.router, timeout.min(CHECK_EVERY / 2));
    if router.is_replaced(node, timeout).await {
        return false;
    }
    let Ok(mut link) = router.link_to(node, timeout).await else {
        return false;
    };
    let info = link
        .query::<HashMap<String, Value>>(subject.find_waiter(), timeout)
        .await;
    router.put_back(link);
    match info {
        Ok(info) => {
            (info.get("waiters").and_then(Value::as_sequence)).is_some_and(|w| !w.is_empty())
        }
        // A user who may not ask has only the waiting connection to go by.
        Err(error) => !may_pass(&error),
    }
}
