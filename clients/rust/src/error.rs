//! What can go wrong.

use redis::{ErrorKind, RedisError};

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. No error holds a password.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The wait ended and others still have the lock.
    #[error("the lock is busy")]
    Busy,
    /// The wait was ended by [`cancel_on`](crate::generic::Lock::cancel_on).
    #[error("the wait was cancelled")]
    Cancelled,
    /// The holder can no longer count on the lock.
    #[error("the lock was lost: {0}")]
    Lost(Loss),
    /// No server could take or confirm the call, however often it was sent.
    #[error("cannot reach {address}: {cause}")]
    Unreachable {
        /// The server that was tried last.
        address: String,
        /// What happened then.
        cause: String,
    },
    /// The server at this address wants another user name or password.
    #[error("authentication failed at {0}: the user name or password is wrong or missing")]
    Authentication(String),
    /// The server at this address does not know the lock commands.
    #[error("the server at {0} has not loaded the lock module")]
    NoModule(String),
    /// A URL or an option is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The server said no. [`RedisError::code`] is `WRONGMODE`, `DEADLOCK`, `MISCONF` or the like.
    #[error("{}", describe(.0))]
    Refused(RedisError),
}

/// Why a holder can no longer count on its lock.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    /// The server says that the grant is gone.
    #[error("it has lapsed or was broken: {cause}")]
    NotHeld {
        /// The server's words.
        cause: String,
    },
    /// By this machine's clocks, the lease is about to end or has ended, or the maximum hold is over.
    #[error("it was not renewed: {cause}")]
    NotRenewed {
        /// The last renewal's error, or why there was no renewal.
        cause: String,
    },
}

impl From<Loss> for Error {
    fn from(loss: Loss) -> Self {
        Self::Lost(loss)
    }
}

/// Replies that a failover, a restart, a moving slot or a slow replica causes for a while.
const PASSING_CODES: &str = "ASK BUSY CLUSTERDOWN LOADING MASTERDOWN MOVED NOQUORUM NOREPLICAS \
    READONLY TRYAGAIN UNBLOCKED UNCONFIRMED";

impl Error {
    pub(crate) fn from_redis(error: RedisError, address: String) -> Self {
        let cause = describe(&error);
        let says = |start| cause.starts_with(start);
        match error.code() {
            None if error.kind() == ErrorKind::InvalidClientConfig => Self::Invalid(cause),
            None => Self::Unreachable { address, cause },
            Some("NOAUTH" | "WRONGPASS") => Self::Authentication(address),
            Some(code) if PASSING_CODES.split(' ').any(|it| it == code) => {
                Self::Unreachable { address, cause }
            }
            // The server gives the rest no code of their own.
            _ if says("ERR max number of clients") => Self::Unreachable { address, cause },
            _ if says("ERR unknown command 'LOCK.") => Self::NoModule(address),
            // The text is dropped, because it can quote the password.
            _ if says("ERR AUTH") || says("ERR unknown command 'AUTH") => {
                Self::Authentication(address)
            }
            _ if says("ERR unknown command 'SELECT") => Self::sentinel_at(&address),
            _ if says("ERR unknown command 'SENTINEL") => {
                Self::Invalid(format!("{address} is no Sentinel; write redis://{address}"))
            }
            _ => Self::Refused(error),
        }
    }

    pub(crate) fn sentinel_at(address: &str) -> Self {
        Self::Invalid(format!(
            "{address} is a Sentinel; write redis-sentinel://{address}#NAME, with the primary's name"
        ))
    }

    pub(crate) fn invalid(problem: &str) -> Self {
        Self::Invalid(problem.to_owned())
    }

    /// The loss that this error means to a holder.
    pub(crate) fn loss(&self) -> Option<Loss> {
        let Self::Refused(error) = self else {
            return None;
        };
        let cause = describe(error);
        matches!(error.code(), Some("NOTHELD" | "WRONGTYPE")).then_some(Loss::NotHeld { cause })
    }

    /// Fails with this error, unless it may pass.
    pub(crate) fn unless_passing(&self) -> Result<()> {
        self.may_pass().then_some(()).ok_or_else(|| self.clone())
    }

    /// Whether the same call may succeed if it is sent again.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }
}

pub(crate) fn timed_out() -> RedisError {
    std::io::Error::from(std::io::ErrorKind::TimedOut).into()
}

fn describe(error: &RedisError) -> String {
    match (error.code(), error.detail()) {
        (Some(code), Some(detail)) => format!("{code} {detail}"),
        _ if error.is_timeout() => "no answer in time".to_owned(),
        _ => error.to_string(),
    }
}
