//! What can go wrong.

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
    /// The wait was ended by [`Lock::cancel_on`](crate::Lock::cancel_on).
    #[error("the wait was cancelled")]
    Cancelled,
    /// The holder can no longer count on the lock.
    #[error("the lock was lost: {0}")]
    Lost(Loss),
    /// No server could take the call, however often it was sent.
    #[error("cannot reach {address}: {cause}")]
    Unreachable {
        /// The server that was tried last.
        address: String,
        /// What happened then.
        cause: String,
    },
    /// Too few replicas confirmed a grant or a renewal.
    #[error("only {confirmed} of {required} replicas confirmed the lock")]
    Unconfirmed {
        /// How many did.
        confirmed: u32,
        /// How many had to.
        required: u32,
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
    /// By this machine's clock, the lease is about to end or has ended.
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

pub(crate) fn may_pass(error: &RedisError) -> bool {
    error
        .code()
        .is_none_or(|code| PASSING_CODES.contains(&code))
}

pub(crate) fn lacks_majority(error: &RedisError) -> bool {
    matches!(error.code(), Some("NOQUORUM" | "UNCONFIRMED"))
}

/// In majority mode, these can replace the reply to a write that was made.
pub(crate) fn may_have_taken_effect(error: &RedisError) -> bool {
    matches!(error.code(), Some("UNCONFIRMED" | "UNBLOCKED"))
}

impl Error {
    pub(crate) fn from_redis(error: RedisError, address: String) -> Self {
        let unknown_command = |text: &str| text.starts_with("unknown command 'LOCK.");
        match error.code() {
            _ if error.kind() == ErrorKind::AuthenticationFailed => Self::Authentication(address),
            Some("NOAUTH" | "WRONGPASS") => Self::Authentication(address),
            Some("NOTHELD") => Self::Lost(Loss::NotHeld),
            Some("ERR") if error.detail().is_some_and(unknown_command) => Self::NoModule(address),
            _ if !may_pass(&error) => Self::Refused(error),
            _ => Self::Unreachable {
                address,
                cause: describe(&error),
            },
        }
    }

    /// Whether the same call may succeed if it is sent again.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Unconfirmed { .. })
    }
}

fn describe(error: &RedisError) -> String {
    match (error.code(), error.detail()) {
        (Some(code), Some(detail)) => format!("{code} {detail}"),
        _ if error.is_timeout() => "no answer in time".to_owned(),
        _ => error.to_string(),
    }
}
