//! One request, sent until it is answered. Every request must therefore be safe to repeat.

use std::thread::sleep;
use std::time::{Duration, Instant};

use redis::{Cmd, FromRedisValue, RedisError, RedisResult, Value, cmd};

use crate::error::{lacks_majority, may_have_taken_effect, may_pass};
use crate::node::Link;
use crate::router::Router;
use crate::{Error, Node, Result};

/// A socket refuses a timeout of zero, and to the server's WAIT it means for ever.
const MIN_TIMEOUT: Duration = Duration::from_millis(2);
/// Far below the 2 seconds for which the server keeps an absent waiter's place.
const MAX_PAUSE: Duration = Duration::from_millis(100);
const MAX_REDIRECTS: usize = 5;

pub(crate) struct Call<'a> {
    router: &'a Router,
    key: &'a [u8],
    /// How long one attempt waits for a reply that should come at once.
    reply_timeout: Duration,
    give_up_at: Instant,
    /// How many replicas must confirm a reply other than nil.
    pub replicas: u32,
    /// A connection to try first. Afterwards, the one that answered.
    pub link: Option<Link>,
    /// Whether a request may have taken effect without a reply that says so.
    pub in_doubt: bool,
}

/// What one attempt sends.
pub(crate) struct Request {
    pub commands: Vec<Cmd>,
    pub blocks_for: Duration,
}

impl From<Vec<Cmd>> for Request {
    fn from(commands: Vec<Cmd>) -> Self {
        let blocks_for = Duration::ZERO;
        Self {
            commands,
            blocks_for,
        }
    }
}

pub(crate) struct Answer<T> {
    /// One for each command.
    pub replies: Vec<T>,
    /// When the attempt that was answered began. Leases are counted from here.
    pub sent_at: Instant,
    pub node: Node,
}

enum Failure {
    Redis(RedisError),
    Unconfirmed(u32),
    /// A slot is moving, and the keys are on both its nodes.
    KeysApart,
}

impl From<RedisError> for Failure {
    fn from(error: RedisError) -> Self {
        Self::Redis(error)
    }
}

impl<'a> Call<'a> {
    pub fn new(router: &'a Router, key: &'a [u8], timeout: Duration, give_up_at: Instant) -> Self {
        Self {
            router,
            key,
            // Half, so that there is time to try another server after a silent one.
            reply_timeout: timeout / 2,
            give_up_at,
            replicas: 0,
            link: None,
            in_doubt: false,
        }
    }

    /// Sends what `request` makes, which is told whether the first connection is still in use.
    pub fn send<T: FromRedisValue>(
        &mut self,
        mut request: impl FnMut(bool) -> Result<Request>,
    ) -> Result<Answer<T>> {
        // Each resend renews an unconfirmed grant, so a long wait must not be spent on that.
        let (patience, mut since) = (self.reply_timeout * 2, None);
        let mut out_of_patience = || since.get_or_insert_with(Instant::now).elapsed() >= patience;
        retry(self.give_up_at, || {
            match self.follow_redirects(&mut request) {
                Err(error @ Error::Unconfirmed { .. }) if out_of_patience() => Ok(Err(error)),
                outcome => outcome.map(Ok),
            }
        })?
    }

    /// For requests that are the same each time.
    pub fn send_fixed<T: FromRedisValue>(&mut self, commands: &[Cmd]) -> Result<Answer<T>> {
        self.send(|_| Ok(commands.to_vec().into()))
    }

    fn follow_redirects<T: FromRedisValue>(
        &mut self,
        request: &mut impl FnMut(bool) -> Result<Request>,
    ) -> Result<Answer<T>> {
        let mut same_link = self.link.is_some();
        let mut link = match self.link.take() {
            Some(link) => link,
            None => self.router.link_for(self.key, self.timeout())?,
        };
        let (mut asking, mut redirects) = (false, 0);
        loop {
            let mut replicas_are_slow = false;
            let error = match self.attempt(&mut link, asking, &request(same_link)?) {
                Ok(answer) => {
                    self.link = Some(link);
                    return Ok(answer);
                }
                Err(Failure::Unconfirmed(confirmed)) => Error::Unconfirmed {
                    confirmed,
                    required: self.replicas,
                },
                Err(Failure::KeysApart) => Error::Unreachable {
                    address: link.node.to_string(),
                    cause: "only some of the keys have moved to another node".to_owned(),
                },
                Err(Failure::Redis(error)) => match error.redirect_node() {
                    Some((address, _slot)) if redirects < MAX_REDIRECTS => {
                        asking = error.code() == Some("ASK");
                        link = self.redirect(link, address, asking, same_link)?;
                        (same_link, redirects) = (false, redirects + 1);
                        continue;
                    }
                    _ => {
                        self.in_doubt |= error.code().is_none();
                        replicas_are_slow = lacks_majority(&error);
                        link.node.error(error)
                    }
                },
            };
            replicas_are_slow |= matches!(error, Error::Unconfirmed { .. });
            // A slow replica is no reason to close the connection to which a grant is bound.
            let is_sound = same_link && replicas_are_slow;
            if error.may_pass() && !is_sound {
                self.router.distrust(&link.node);
            } else {
                self.link = Some(link);
            }
            return Err(error);
        }
    }

    fn redirect(&self, from: Link, address: &str, asking: bool, is_own: bool) -> Result<Link> {
        let target = address
            .rsplit_once(':')
            .and_then(|(host, port)| Some(from.node.sibling(host, port.parse().ok()?)))
            .ok_or_else(|| Error::Invalid(format!("the cluster redirects to {address:?}")))?;
        if !asking {
            self.router.slot_moved(self.key, target.clone());
        }
        if !is_own {
            self.router.put_back(from);
        }
        self.router.link_to(&target, self.timeout())
    }

    fn attempt<T: FromRedisValue>(
        &mut self,
        link: &mut Link,
        asking: bool,
        request: &Request,
    ) -> Result<Answer<T>, Failure> {
        let timeout = self.timeout();
        link.set_timeout(request.blocks_for + timeout)?;
        let sent_at = Instant::now();
        let replies = self.all_or_error(link.exchange(&request.commands, asking)?)?;
        if self.replicas > 0 && replies != [Value::Nil] {
            let was_in_doubt = std::mem::replace(&mut self.in_doubt, true);
            let confirmed = confirm(link, self.replicas, timeout)?;
            if confirmed < self.replicas {
                return Err(Failure::Unconfirmed(confirmed));
            }
            self.in_doubt = was_in_doubt;
        }
        let replies = replies.into_iter().map(T::from_redis_value);
        Ok(Answer {
            replies: (replies.collect::<Result<_, _>>()).map_err(RedisError::from)?,
            sent_at,
            node: link.node.clone(),
        })
    }

    /// The replies to the commands of one request, or the error that stands for them all.
    fn all_or_error(&mut self, replies: Vec<RedisResult<Value>>) -> Result<Vec<Value>, Failure> {
        let errors = || replies.iter().filter_map(|reply| reply.as_ref().err());
        let some_succeeded = (1..replies.len()).contains(&errors().count());
        self.in_doubt |=
            some_succeeded && errors().all(may_pass) || errors().any(may_have_taken_effect);
        let redirected = errors()
            .filter(|error| error.redirect_node().is_some())
            .count();
        if (1..replies.len()).contains(&redirected) {
            // Following the redirect would ask the other node for keys that are still here.
            return Err(Failure::KeysApart);
        }
        Ok(replies.into_iter().collect::<RedisResult<_>>()?)
    }

    fn timeout(&self) -> Duration {
        let left = self.give_up_at.saturating_duration_since(Instant::now());
        self.reply_timeout.min(left).max(MIN_TIMEOUT)
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.link.take() {
            self.router.put_back(link);
        }
    }
}

/// How many replicas have what this connection wrote.
fn confirm(link: &mut Link, replicas: u32, timeout: Duration) -> RedisResult<u32> {
    link.set_timeout(timeout)?;
    link.query(cmd("WAIT").arg(replicas).arg(millis(timeout / 2)))
}

/// Repeats `attempt` while its error may pass and there is time.
pub(crate) fn retry<T>(give_up_at: Instant, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut pause = Duration::from_millis(1);
    let mut earlier = None;
    loop {
        let error = match attempt() {
            Err(error) if error.may_pass() => error,
            outcome => return outcome,
        };
        if Instant::now() + pause >= give_up_at {
            // The last attempt was cut short, so the one before it knows the cause better.
            return Err(earlier.unwrap_or(error));
        }
        earlier = Some(error);
        sleep(pause);
        pause = (pause * 2).min(MAX_PAUSE);
    }
}

/// Whole milliseconds, rounded up.
pub(crate) fn millis(duration: Duration) -> u128 {
    duration.as_nanos().div_ceil(1_000_000)
}
