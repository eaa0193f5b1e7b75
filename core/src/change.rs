//! The only ways in which a lock changes. A primary, a replica and AOF replay all apply them here.

use crate::lock::{Holder, Lock};
use crate::units::UnixMs;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<'a> {
    /// A new holder.
    Grant(Holder<'a>),
    /// A holder's new count or deadline.
    Update(Holder<'a>),
    Downgrade(Holder<'a>),
    /// Lowers an owner's count; at 0 the owner is out.
    Release {
        owner: &'a [u8],
        holds_left: u32,
    },
    Break {
        owner: &'a [u8],
    },
    BreakAll,
    /// Drops every holder whose deadline is at or before this time.
    Lapse {
        through: UnixMs,
    },
}

impl<'a> Change<'a> {
    /// The holder that this change stores, if it stores one.
    pub fn holder(&self) -> Option<Holder<'a>> {
        match *self {
            Self::Grant(holder) | Self::Update(holder) | Self::Downgrade(holder) => Some(holder),
            _ => None,
        }
    }

    /// Empty if the change is not about one owner.
    pub fn owner(&self) -> &'a [u8] {
        match *self {
            Self::Grant(holder) | Self::Update(holder) | Self::Downgrade(holder) => holder.owner,
            Self::Release { owner, .. } | Self::Break { owner } => owner,
            Self::BreakAll | Self::Lapse { .. } => b"",
        }
    }

    /// Returns the old lock if the change replaced it whole.
    #[inline(always)]
    pub(crate) fn apply_to(&self, lock: &mut Lock) -> Option<Lock> {
        match *self {
            Self::Grant(holder) | Self::Update(holder) | Self::Downgrade(holder) => {
                lock.put(holder)
            }
            Self::Release {
                owner,
                holds_left: 0,
            }
            | Self::Break { owner } => lock.remove(owner),
            Self::Release { owner, holds_left } => {
                if let Some(mut grant) = lock.grant_of(owner) {
                    grant.holds = holds_left;
                    lock.put(Holder { owner, grant });
                }
            }
            Self::BreakAll => return Some(std::mem::take(lock)),
            Self::Lapse { through } => return lock.drop_lapsed(through),
        }
        None
    }
}
