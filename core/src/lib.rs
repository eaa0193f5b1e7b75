//! Every decision that Holdfast makes, with no Redis, no clock and no unsafe code.
//!
//! [`syntax`] turns a command's words into a request. A [`Turn`] of the [`Engine`] decides it, and
//! reaches the server only through the [`Host`] trait. Each decision that alters a [`Lock`] is a
//! [`Change`], which [`format`](mod@format) carries to replicas and to disk. It also goes into
//! the [`journal`], which the nodes of a [`group`] keep together, and from which a primary recovers.
#![forbid(unsafe_code)]

mod change;
mod error;
pub mod format;
pub mod group;
mod host;
pub mod journal;
mod lock;
mod name;
mod outcome;
mod rule;
mod shut;
mod state;
pub mod syntax;
mod tokens;
mod turn;
mod units;

pub use change::{Change, KeyEvent};
pub use error::{Busy, CannotGrant, Error, NotHeld, WrongType};
pub use host::{Access, Host, Key, Policy, ReadKey};
pub use lock::{Grant, Holder, Lock, Removed};
pub use name::{KeyName, KeyRef};
pub use outcome::{Answer, Granted, Grants, Leader, Outcome, Response};
#[cfg(feature = "removable-rules")]
pub use rule::{REMOVED_RULE, Rule};
pub use state::{Engine, Histogram, IdMap};
pub use turn::{Contended, HolderView, LockView, Mode, Notice, Turn, WaiterView};
pub use units::{
    ClientId, ClockLead, Clocks, Limit, Millis, Monotonic, Share, Token, UnixMs, UnixUs, limits,
};
