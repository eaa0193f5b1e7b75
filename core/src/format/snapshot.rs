//! A whole [`Lock`], as RDB files and DUMP payloads hold it: a count, then each holder's grant and
//! owner, oldest first. RESTORE takes these from any client, so nothing in one is trusted.

use super::fields::{FormatError, Reader, Version, checked_owner, encode_grant, require};
use crate::lock::{Holder, Lock};
use crate::units::{Token, limits};

/// The data type's encoding version. The server writes it beside every value, whatever the value's
/// format, so it cannot rise without shutting older releases out of every file.
pub const VERSION: i32 = 1;

/// A format after the first starts with a count of zero, which the first refuses, and its number.
const FORMAT_2: [u8; 5] = [0, 0, 0, 0, 2];

const SMALLEST_HOLDER_BYTES: usize = Version::One.grant_bytes() + size_of::<u16>() + 1;

fn version_of(lock: &Lock) -> Version {
    let is_plain = lock.active_count() == lock.len() && lock.weight() == lock.len() as u64;
    if is_plain { Version::One } else { Version::Two }
}

pub fn encode(lock: &Lock) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_onto(&mut bytes, lock);
    bytes
}

#[inline]
pub(crate) fn encode_onto(bytes: &mut Vec<u8>, lock: &Lock) {
    let version = version_of(lock);
    if version == Version::Two {
        bytes.extend(FORMAT_2);
    }
    bytes.extend((lock.len() as u32).to_le_bytes());
    for Holder { owner, grant } in lock.holders() {
        bytes.extend(&encode_grant(&grant)[..version.grant_bytes()]);
        bytes.extend((owner.len() as u16).to_le_bytes());
        bytes.extend(owner);
    }
}

/// `None` unless the lock is of the usual kind: one holder, in the first format.
#[inline]
pub(crate) fn sole_holder(bytes: &[u8]) -> Option<Holder<'_>> {
    let mut reader = Reader(bytes.strip_prefix(&1_u32.to_le_bytes())?);
    let grant = reader.grant(Version::One).ok()?;
    let owner_len = u16::from_le_bytes(reader.array().ok()?);
    let owner = checked_owner(reader.bytes(owner_len.into()).ok()?).ok()?;
    reader.end().ok().map(|()| Holder { owner, grant })
}

/// Returns the lock and its highest token, which must not pass `max_token`.
pub fn decode(bytes: &[u8], max_token: Token) -> Result<(Lock, Token), FormatError> {
    let (version, mut reader) = match bytes.strip_prefix(&FORMAT_2) {
        Some(rest) => (Version::Two, Reader(rest)),
        None if matches!(bytes, [0, 0, 0, 0, 3..=255, ..]) => return Err(FormatError::Newer),
        None => (Version::One, Reader(bytes)),
    };
    let count = reader.u32()? as usize;
    require((1..=limits::HOLDERS).contains(&count), FormatError::Count)?;
    require(
        count * SMALLEST_HOLDER_BYTES <= bytes.len(),
        FormatError::Truncated,
    )?;

    let mut lock = Lock::default();
    let mut highest = Token(0);
    for _ in 0..count {
        let grant = reader.grant(version)?;
        let owner_len = u16::from_le_bytes(reader.array()?);
        let owner = checked_owner(reader.bytes(owner_len.into())?)?;
        require(
            highest < grant.token && grant.token <= max_token,
            FormatError::Token,
        )?;
        require(
            lock.admits(grant.share()) && (grant.is_remainder() || lock.grant_of(owner).is_none()),
            FormatError::Conflict,
        )?;
        lock.put(Holder { owner, grant });
        highest = grant.token;
    }
    require(version_of(&lock) == version, FormatError::NeedlesslyNew)?;
    reader.end().map(|()| (lock, highest))
}
