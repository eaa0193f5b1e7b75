//! The only ways in which a lock changes. A primary, a replica and AOF replay all apply them here.

use crate::lock::{Holder, Lock, Removed};
use crate::units::{Token, UnixMs};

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
    /// The owner is out, and this remainder takes the place of its grant.
    ReleaseAfter(Holder<'a>),
    /// Removes an owner's grant and its remainders.
    Break {
        owner: &'a [u8],
    },
    BreakToken(Token),
    BreakAll,
    /// Drops every holder whose deadline is at or before this time.
    Lapse {
        through: UnixMs,
    },
}

/// What subscribers are told of: a change of holder or of mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyEvent {
    Acquire,
    Downgrade,
    Release,
    Break,
    Lapse,
}

impl<'a> Change<'a> {
    /// The holder that this change stores, if it stores one.
    #[inline]
    pub fn holder(&self) -> Option<Holder<'a>> {
        match *self {
            Self::Grant(holder)
            | Self::Update(holder)
            | Self::Downgrade(holder)
            | Self::ReleaseAfter(holder) => Some(holder),
            _ => None,
        }
    }

    /// Empty if the change is not about one owner.
    #[inline]
    pub fn owner(&self) -> &'a [u8] {
        match *self {
            Self::Release { owner, .. } | Self::Break { owner } => owner,
            _ => self.holder().map_or(b"", |holder| holder.owner),
        }
    }

    /// `lock` is the lock before the change.
    #[inline(always)]
    pub(crate) fn event(&self, lock: Option<&Lock>) -> Option<KeyEvent> {
        match *self {
            Self::Grant(_) => Some(KeyEvent::Acquire),
            Self::Downgrade(_) => Some(KeyEvent::Downgrade),
            Self::Release { holds_left: 0, .. } | Self::ReleaseAfter(_) => Some(KeyEvent::Release),
            Self::Update(_) | Self::Release { .. } => None,
            Self::Break { .. } | Self::BreakToken(_) | Self::BreakAll => Some(KeyEvent::Break),
            // A remainder's end was announced with its release.
            Self::Lapse { through } => (lock?.lapsed(through))
                .any(|holder| !holder.grant.is_remainder())
                .then_some(KeyEvent::Lapse),
        }
    }

    #[inline]
    pub(crate) fn apply_to(&self, lock: &mut Lock) -> Option<Removed> {
        match *self {
            Self::Grant(holder)
            | Self::Update(holder)
            | Self::Downgrade(holder)
            | Self::ReleaseAfter(holder) => lock.put(holder),
            Self::Release { owner, holds_left } => {
                let mut grant = lock.grant_of(owner)?;
                grant.holds = holds_left;
                match holds_left {
                    0 => lock.remove(grant.token, Some(owner)),
                    _ => lock.put(Holder { owner, grant }),
                }
            }
            Self::Break { owner } => {
                let tokens = Vec::from_iter(lock.all_of(owner).map(|it| it.grant.token));
                tokens
                    .into_iter()
                    .for_each(|token| lock.remove(token, None));
            }
            Self::BreakToken(token) => lock.remove(token, None),
            Self::BreakAll => return lock.clear(),
            Self::Lapse { through } => return lock.drop_lapsed(through),
        }
        None
    }
}
