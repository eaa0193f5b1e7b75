//! What a node tells its engine.

use std::sync::Arc;

use crate::journal::Table;
use crate::shut::Shut;
use crate::units::{ClockLead, Token};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The keyspace's locks cannot be trusted, and nothing can be journalled.
    Lost(Shut),
    Leading {
        /// No other node has to confirm.
        is_alone: bool,
        gate: Result<(), Shut>,
        /// The entries up to this one are confirmed.
        confirmed: u64,
    },
}

/// What has become of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    Confirmed,
    /// The node is alone, so the entry is confirmed once the journal has been synced.
    NeedsSync(u64),
    Pending(u64),
    /// The node no longer leads.
    Refused,
}

#[derive(Debug)]
pub struct News {
    pub standing: Standing,
    /// A new epoch has begun with this table, whose deadlines are on this clock.
    pub adopted: Option<(Arc<Table>, ClockLead)>,
    /// The node wants the keyspace's locks, under this number.
    pub wants_keyspace: Option<u64>,
    /// Another group's locks, to be kept where their keys are free.
    pub handed_over: Option<Table>,
    /// The highest that a follower has.
    pub floor: Token,
}

impl From<Standing> for News {
    fn from(standing: Standing) -> Self {
        Self {
            standing,
            adopted: None,
            wants_keyspace: None,
            handed_over: None,
            floor: Token(0),
        }
    }
}
