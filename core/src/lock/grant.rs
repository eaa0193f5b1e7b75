//! A grant, and its owner.

use crate::units::{ClientId, Limit, Millis, Token, UnixMs};

/// One holder's time in a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub token: Token,
    /// The grant lives while now < deadline.
    pub deadline: UnixMs,
    pub granted_at: UnixMs,
    pub holds: u32,
    pub limit: Limit,
    /// The connection that last acquired. It is neither saved nor replicated.
    pub client: Option<ClientId>,
}

impl Grant {
    /// Never moves the deadline back: the client was already promised the old one.
    #[inline]
    pub(crate) fn extend(&mut self, now: UnixMs, lease: Millis) {
        self.deadline = self.deadline.max(now + lease);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder<'a> {
    pub owner: &'a [u8],
    pub grant: Grant,
}

#[derive(Debug)]
pub(super) struct OwnedHolder {
    pub owner: Box<[u8]>,
    pub grant: Grant,
}

impl OwnedHolder {
    pub fn new(holder: Holder<'_>) -> Self {
        Self {
            owner: holder.owner.into(),
            grant: holder.grant,
        }
    }

    pub fn view(&self) -> Holder<'_> {
        Holder {
            owner: &self.owner,
            grant: self.grant,
        }
    }
}
