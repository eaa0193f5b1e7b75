//! One exclusive holder in 63 bytes, with an owner as long as a UUID inline.

use super::grant::{Grant, Holder};
use crate::units::{ClientId, Limit, Token, UnixMs};

const OWNER_BYTES: usize = 36;

#[derive(Debug)]
pub(super) struct Packed {
    token: [u8; 7],
    deadline: [u8; 6],
    granted_at: [u8; 6],
    /// Zero for none: the server's ids start at 1.
    client: [u8; 6],
    holds: u8,
    owner_len: u8,
    owner: [u8; OWNER_BYTES],
}

impl Packed {
    /// `None` if the holder does not fit.
    #[inline(always)]
    pub fn new(Holder { owner, grant }: Holder<'_>) -> Option<Self> {
        if grant.limit != Limit::EXCLUSIVE || grant.weight != 1 {
            return None;
        }
        let mut inline = [0; OWNER_BYTES];
        inline.get_mut(..owner.len())?.copy_from_slice(owner);
        Some(Self {
            token: narrow(grant.token.0)?,
            deadline: narrow(grant.deadline.0)?,
            granted_at: narrow(grant.granted_at.0)?,
            client: narrow(grant.client.map_or(0, |client| client.0))?,
            holds: grant.holds.try_into().ok()?,
            owner_len: owner.len() as u8,
            owner: inline,
        })
    }

    #[inline(always)]
    pub fn view(&self) -> Holder<'_> {
        Holder {
            owner: &self.owner[..self.owner_len.into()],
            grant: Grant {
                token: Token(widen(self.token)),
                deadline: UnixMs(widen(self.deadline)),
                granted_at: UnixMs(widen(self.granted_at)),
                holds: self.holds.into(),
                limit: Limit::EXCLUSIVE,
                weight: 1,
                client: Some(widen(self.client)).filter(|&id| id != 0).map(ClientId),
            },
        }
    }
}

#[inline(always)]
fn narrow<const N: usize>(number: u64) -> Option<[u8; N]> {
    let low = number.to_le_bytes().first_chunk().copied();
    low.filter(|_| number >> (8 * N) == 0)
}

#[inline(always)]
fn widen<const N: usize>(low: [u8; N]) -> u64 {
    let mut bytes = [0; 8];
    bytes[..N].copy_from_slice(&low);
    u64::from_le_bytes(bytes)
}
