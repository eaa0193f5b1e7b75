//! What a client tells its hook.

use std::time::Duration;

use crate::error::Loss;

/// What [`on_event`](crate::generic::Client::on_event) is told.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Event<'a> {
    /// What happened.
    pub kind: EventKind<'a>,
    /// The lock's keys.
    pub keys: &'a [Vec<u8>],
    /// The owner. It is empty for a request that has none.
    pub owner: &'a [u8],
}

/// What happened to a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind<'a> {
    /// An acquire has ended.
    Wait {
        /// How long it took.
        waited: Duration,
        /// Whether it got the lock.
        granted: bool,
    },
    /// A grant's last hold has been released.
    Hold {
        /// The time since the grant.
        held: Duration,
    },
    /// A grant has been lost.
    Loss(&'a Loss),
    /// A request is sent again, for any reason but a redirection.
    Resend {
        /// The error's code, or `None` if there was no reply.
        cause: Option<&'a str>,
    },
}
