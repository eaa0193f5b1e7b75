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
    #[error("a weight is out of range")]
    Weight,
    #[error("it is in a newer format than its contents call for")]
    NeedlesslyNew,
    #[error("an owner is not valid")]
    Owner,
    #[error("its number of holders is out of range")]
    Count,
    #[error("its holders conflict")]
    Conflict,
    #[error("its checksum is wrong")]
    Checksum,
    #[error("it is malformed")]
    Malformed,
}

/// Each value is written in the oldest format that can hold it, so that an older release can read
/// the data of a server that has used nothing new.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    One,
    /// Adds weights and remainders.
    Two,
}

impl Version {
    #[inline]
    pub(super) fn of(grant: &Grant) -> Self {
        if grant.weight == 1 && !grant.is_remainder() {
            Self::One
        } else {
            Self::Two
        }
    }

    #[inline]
    pub(super) const fn grant_bytes(self) -> usize {
        match self {
            Self::One => 32,
            Self::Two => 36,
        }
    }
}

pub(super) const MAX_GRANT_BYTES: usize = Version::Two.grant_bytes();

/// An older format takes only the start of this.
#[inline]
pub(super) fn encode_grant(grant: &Grant) -> [u8; MAX_GRANT_BYTES] {
    let mut bytes = [0; MAX_GRANT_BYTES];
    bytes[..8].copy_from_slice(&grant.token.0.to_le_bytes());
    bytes[8..16].copy_from_slice(&grant.deadline.0.to_le_bytes());
    bytes[16..24].copy_from_slice(&grant.granted_at.0.to_le_bytes());
    bytes[24..28].copy_from_slice(&grant.holds.to_le_bytes());
    bytes[28..32].copy_from_slice(&grant.limit.number().to_le_bytes());
    bytes[32..].copy_from_slice(&grant.weight.to_le_bytes());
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

    pub fn token(&mut self) -> Result<Token, FormatError> {
        let token = Token(u64::from_le_bytes(self.array()?));
        require((Token(1)..=Token::MAX).contains(&token), FormatError::Token).map(|()| token)
    }

    pub fn grant(&mut self, version: Version) -> Result<Grant, FormatError> {
        let (token, deadline, granted_at) = (self.token()?, self.time()?, self.time()?);
        let holds = self.holds(u32::from(version == Version::One))?;
        let limit = self.u32()?;
        require(limit as usize <= limits::HOLDERS, FormatError::Limit)?;
        let limit = Limit::from_number(limit);
        let weight = match version {
            Version::One => 1,
            Version::Two => self.u32()?,
        };
        let in_range = (1..=limits::HOLDERS).contains(&(weight as usize));
        require(in_range && limit.allows(weight.into()), FormatError::Weight)?;
        Ok(Grant {
            token,
            deadline,
            granted_at,
            holds,
            limit,
            weight,
            client: None,
        })
    }

    pub fn end(self) -> Result<(), FormatError> {
        require(self.0.is_empty(), FormatError::Trailing)
    }
}
