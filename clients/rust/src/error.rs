//! What can go wrong.

use std::time::Duration;

use redis::{ErrorKind, RedisError};

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. No error holds a password, if it is percent-encoded in the URL.
#[derive(Debug, thiserror::Error)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    /// The server says that the grant is gone.
    #[error("it has lapsed or was broken")]
    NotHeld,
    /// By this machine's clock, the lease is about to end or has ended, or the maximum hold is over.
    #[error("its lease was not renewed in time")]
    NotRenewed,
}

impl From<Loss> for Error {
    fn from(loss: Loss) -> Self {
        Self::Lost(loss)
    }
}

/// Replies that a failover, a restart, a moving slot or a slow replica causes for a while.
const PASSING_CODES: [&str; 12] = [
    "ASK",
    "BUSY",
    "CLUSTERDOWN",
    "LOADING",
    "MASTERDOWN",
    "MOVED",
    "NOQUORUM",
    "NOREPLICAS",
    "READONLY",
    "TRYAGAIN",
    "UNBLOCKED",
    "UNCONFIRMED",
];

/// The reply's code. When its SELECT is refused, the `redis` crate keeps only the text, under ERR.
fn reply_code(error: &RedisError) -> Option<&str> {
    Some(match (error.code()?, error.detail().unwrap_or_default()) {
        ("ERR", "Authentication required.") => "NOAUTH",
        ("ERR", text) if text.contains(" is busy running ") => "BUSY",
        (code, _) => code,
    })
}

fn says(error: &RedisError, start: &str) -> bool {
    error.code() == Some("ERR") && error.detail().is_some_and(|text| text.starts_with(start))
}

/// A server at `maxclients` says this to a new connection, whatever that sends, and closes it.
pub(crate) fn is_full(error: &RedisError) -> bool {
    says(error, "max number of clients")
}

pub(crate) fn may_pass(error: &RedisError) -> bool {
    is_full(error) || reply_code(error).is_none_or(|code| PASSING_CODES.contains(&code))
}

/// The server is the right one and is up, so its connection is worth keeping.
pub(crate) fn lacks_replicas(error: &RedisError) -> bool {
    matches!(
        error.code(),
        Some("NOQUORUM" | "NOREPLICAS" | "UNCONFIRMED")
    )
}

/// On a server with replicas, these can replace the reply to a write that was made.
pub(crate) fn may_have_taken_effect(error: &RedisError) -> bool {
    matches!(error.code(), Some("UNCONFIRMED" | "UNBLOCKED"))
}

impl Error {
    pub(crate) fn from_redis(error: RedisError, address: String) -> Self {
        let login_failed = error.kind() == ErrorKind::AuthenticationFailed && !is_full(&error);
        match reply_code(&error) {
            _ if login_failed => Self::Authentication(address),
            Some("NOAUTH" | "WRONGPASS") => Self::Authentication(address),
            Some("NOTHELD") => Self::Lost(Loss::NotHeld),
            _ if says(&error, "unknown command 'LOCK.") => Self::NoModule(address),
            // The rest of that reply quotes the password.
            _ if says(&error, "unknown command 'HELLO'") => Self::Invalid(format!(
                "the server at {address} does not know HELLO, which RESP3 and tokio need"
            )),
            _ if !may_pass(&error) => Self::Refused(error),
            _ => Self::Unreachable {
                address,
                cause: describe(&error),
            },
        }
    }

    /// To a holder, a key of another type means that its grant is gone.
    pub(crate) fn for_holder(self) -> Self {
        match self {
            Self::Refused(error) if error.code() == Some("WRONGTYPE") => Loss::NotHeld.into(),
            other => other,
        }
    }

    /// The server's `lock.max-lease-ms`, if this refuses a longer lease.
    pub(crate) fn longest_lease(&self) -> Option<Duration> {
        let Self::Refused(error) = self else {
            return None;
        };
        let rest = error.detail()?.strip_prefix("lease-ms must be at most ")?;
        Some(Duration::from_millis(rest.split(',').next()?.parse().ok()?))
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
