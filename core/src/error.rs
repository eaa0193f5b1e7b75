//! Every way that a request can fail, in the words that the client reads.

use crate::format::FormatError;
use crate::shut::Shut;
use crate::syntax::SyntaxError;
use crate::units::{Millis, limits};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A client sees this only with `ORFAIL`; otherwise it is nil.
    #[error("LOCKED {0}")]
    Busy(Busy),
    #[error("NOTHELD {0}")]
    NotHeld(NotHeld),
    #[error(
        "WRONGMODE this owner holds the lock in a looser mode and cannot upgrade: release it first"
    )]
    Upgrade,
    #[error(
        "WRONGMODE this owner's grant has a weight of only {0}: release it before asking for more"
    )]
    Heavier(u32),
    #[error(
        "WRONGMODE this owner already waits for the lock, with another limit, weight or set of keys"
    )]
    WaitsDifferently,
    #[error(
        "DEADLOCK this wait would close a cycle of owners: release what this owner holds, and retry"
    )]
    Deadlock,
    #[error(
        "MISCONF the server may evict a held lock: set maxmemory-policy to noeviction, or accept \
         the risk by setting lock.allow-eviction to yes"
    )]
    MayEvict,
    #[error("TRYAGAIN the key moved while the request waited")]
    Moved,
    #[error("TRYAGAIN the server stopped taking writes while the request waited")]
    WritesStopped,
    #[error("TRYAGAIN the grant that this request had joined ended before it could re-enter")]
    JoinedTooLate,
    #[error(
        "TRYAGAIN the server may have missed this grant's release, so a re-entry needs TOKEN, or \
         HOLDS above 1"
    )]
    MaybeStale,
    #[error("NOQUORUM {0}")]
    NoQuorum(#[from] Shut),
    #[error(
        "UNCONFIRMED the group did not confirm the write in time, though it may have taken effect: \
         resend it, or release, with HOLDS"
    )]
    Unconfirmed,
    #[error(
        "ERR the reply must wait for the replicas, which it cannot in MULTI or a script: send this \
         command on its own, or opt out with lock.quorum-nodes 1"
    )]
    CannotHoldReply,
    #[error("WRONGTYPE Operation against a key holding the wrong kind of value")]
    WrongType,
    #[error("READONLY a replica's locks may be stale: send this command to the primary")]
    Replica,
    /// Clients read the number from this text.
    #[error("ERR lease-ms must be at most {}, the value of lock.max-lease-ms", .0.0)]
    LeaseTooLong(Millis),
    #[error("ERR this owner already has {} holds, the most allowed", limits::HOLDS)]
    TooManyHolds,
    #[error(
        "ERR the lock already has {} holders, the most allowed",
        limits::HOLDERS
    )]
    TooManyHolders,
    #[error("ERR no token below 2^53 is left: check the server's clock")]
    TokensExhausted,
    #[error("ERR EPHEMERAL needs a connection of its own, which a script does not have")]
    EphemeralInScript,
    #[error("ERR this command is internal: only replication and the AOF may send it")]
    Internal,
    #[error("ERR LOCK.SCAN needs the SCAN command, which this server has renamed or refused")]
    NoScan,
    #[error("ERR the history is turned off: set lock.history-mb above 0")]
    NoHistory,
    #[error(
        "ERR LOCK.HISTORY reads files, which it cannot in MULTI or a script: send it on its own"
    )]
    HistoryCannotBlock,
    #[error("NOPERM ACL DRYRUN does not let this user run LOCK.HISTORY on that key")]
    MayNotReadHistory,
    #[error("TRYAGAIN too many requests for the history are waiting")]
    HistoryIsBusy,
    #[error("ERR the history cannot be read: {}", .0.escape_debug())]
    HistoryUnreadable(Box<str>),
    #[error("ERR the group has no member with this id: see INFO lock")]
    NoSuchMember,
    #[error("ERR that member is still present: stop it first, or give it replica-priority 0")]
    MemberIsPresent,
    #[error("ERR bad message from a follower: {0}")]
    BadMessage(FormatError),
    #[error("ERR {0}")]
    Syntax(#[from] SyntaxError),
    #[error("ERR bad lock record: {0}")]
    Format(#[from] FormatError),
}

/// The key holds something other than a lock.
#[derive(Clone, Copy, Debug)]
pub struct WrongType;

impl From<WrongType> for Error {
    fn from(WrongType: WrongType) -> Self {
        Self::WrongType
    }
}

/// Why a lock was not granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Busy {
    #[error("the lock is held, for {0} more unless it is renewed or released")]
    Held(Millis),
    #[error("the lock is awaited: it has a queue of {0}, which must be served first")]
    Queued(usize),
    #[error("the server may have lost track of some leases, and its grace period has {0} left")]
    Grace(Millis),
    #[error("the lock was held or awaited by others for the whole wait of {0}")]
    TimedOut(Millis),
    #[error("LOCK.RELEASE cancelled the wait after {0}")]
    Cancelled(Millis),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotHeld {
    #[error("the lock is free")]
    Free,
    #[error("the lock is held by another owner")]
    Others,
    #[error("the lock is held under another token")]
    OtherToken,
    #[error("this owner has released the lock, which stays taken because of AFTER")]
    Released,
    #[error("a grant that this owner had when the wait began has ended or was downgraded")]
    LostWhileWaiting,
    #[error("a release with BAR has barred this owner from the lock: use a new owner")]
    Barred,
}

/// Why the engine would refuse a new grant of any key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotGrant {
    #[error(
        "the server may evict keys; set maxmemory-policy to noeviction, or see lock.allow-eviction"
    )]
    Eviction,
    #[error(
        "after a power loss, or for lock.grace-ms in a new group, unknown leases may be running for \
         {0} more; if there are none, send LOCK.RECOVER FORCE"
    )]
    Grace(Millis),
    #[error(transparent)]
    NoQuorum(Shut),
}

impl CannotGrant {
    /// The reason in one word, for INFO.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Eviction => "eviction",
            Self::Grace(_) => "grace",
            Self::NoQuorum(shut) => shut.name(),
        }
    }

    /// When time alone will remove this reason.
    pub fn ends_in(&self) -> Option<Millis> {
        match self {
            Self::Eviction => None,
            Self::Grace(left) => Some(*left),
            Self::NoQuorum(shut) => shut.opens_in(),
        }
    }
}
