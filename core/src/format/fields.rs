//! The fields that records and snapshots have in common, and what can be wrong with them.

use crate::lock::Grant;
use crate::syntax;
use crate::units::{Limit, Token, UnixMs, limits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("it is cut short")]
    Truncated,
    #[error("it has bytes left over")]
    Trailing,
    #[error("it was written by a newer version of the module")]
    Newer,
    #[error("a token is out of range")]
    Token,
    #[error("a time is out of range")]
    Time,
    #[error("a hold count is out of range")]
    Holds,
    #[error("a limit is out of range")]
    Limit,
    #[error("an owner is not valid")]
    Owner,
    #[error("its number of holders is out of range")]
    Count,
    #[error("its holders conflict")]
    Conflict,
}

pub(super) const GRANT_BYTES: usize = 32;

#[inline(always)]
pub(super) fn encode_grant(grant: &Grant) -> [u8; GRANT_BYTES] {
    let mut bytes = [0; GRANT_BYTES];
    bytes[..8].copy_from_slice(&grant.token.0.to_le_bytes());
    bytes[8..16].copy_from_slice(&grant.deadline.0.to_le_bytes());
    bytes[16..24].copy_from_slice(&grant.granted_at.0.to_le_bytes());
    bytes[24..28].copy_from_slice(&grant.holds.to_le_bytes());
    bytes[28..].copy_from_slice(&grant.limit.number().to_le_bytes());
    bytes
}

pub(super) fn require(condition: bool, otherwise: FormatError) -> Result<(), FormatError> {
    if condition { Ok(()) } else { Err(otherwise) }
}

pub(super) fn checked_owner(owner: &[u8]) -> Result<&[u8], FormatError> {
    require(syntax::is_valid_owner(owner), FormatError::Owner).map(|()| owner)
}

/// The bytes that are still to be read.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, len: usize) -> Result<&'a [u8], FormatError> {
        self.0.split_off(..len).ok_or(FormatError::Truncated)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], FormatError> {
        let (array, rest) = self.0.split_first_chunk().ok_or(FormatError::Truncated)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn u32(&mut self) -> Result<u32, FormatError> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn time(&mut self) -> Result<UnixMs, FormatError> {
        let time = UnixMs(u64::from_le_bytes(self.array()?));
        require(time <= UnixMs::MAX, FormatError::Time).map(|()| time)
    }

    pub fn holds(&mut self, least: u32) -> Result<u32, FormatError> {
        let holds = self.u32()?;
        require((least..=limits::HOLDS).contains(&holds), FormatError::Holds).map(|()| holds)
    }

    pub fn grant(&mut self) -> Result<Grant, FormatError> {
        let token = Token(u64::from_le_bytes(self.array()?));
        require((Token(1)..=Token::MAX).contains(&token), FormatError::Token)?;
        let (deadline, granted_at, holds) = (self.time()?, self.time()?, self.holds(1)?);
        let limit = self.u32()?;
        require(limit as usize <= limits::HOLDERS, FormatError::Limit)?;
        let limit = Limit::from_number(limit);
        Ok(Grant {
            token,
            deadline,
            granted_at,
            holds,
            limit,
            client: None,
        })
    }

    pub fn end(self) -> Result<(), FormatError> {
        require(self.0.is_empty(), FormatError::Trailing)
    }
}
