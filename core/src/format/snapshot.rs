//! A whole [`Lock`], as RDB files and DUMP payloads hold it: a count, then each holder's grant and
//! owner, oldest first. RESTORE takes these from any client, so nothing in one is trusted.

use super::fields::{FormatError, GRANT_BYTES, Reader, checked_owner, encode_grant, require};
use crate::lock::{Holder, Lock};
use crate::units::{Token, limits};

/// The server stores this beside each snapshot, as the data type's encoding version.
pub const VERSION: i32 = 1;

const SMALLEST_HOLDER_BYTES: usize = GRANT_BYTES + size_of::<u16>() + 1;

pub fn encode(lock: &Lock) -> Vec<u8> {
    let mut bytes = (lock.len() as u32).to_le_bytes().to_vec();
    for Holder { owner, grant } in lock.holders() {
        bytes.extend(encode_grant(&grant));
        bytes.extend((owner.len() as u16).to_le_bytes());
        bytes.extend(owner);
    }
    bytes
}

/// Returns the lock and its highest token, which must not pass `max_token`.
pub fn decode(bytes: &[u8], max_token: Token) -> Result<(Lock, Token), FormatError> {
    let mut reader = Reader(bytes);
    let count = reader.u32()? as usize;
    require((1..=limits::HOLDERS).contains(&count), FormatError::Count)?;
    require(
        count * SMALLEST_HOLDER_BYTES <= bytes.len(),
        FormatError::Truncated,
    )?;

    let mut lock = Lock::default();
    let mut highest = Token(0);
    for _ in 0..count {
        let grant = reader.grant()?;
        let owner_len = u16::from_le_bytes(reader.array()?);
        let owner = checked_owner(reader.bytes(owner_len.into())?)?;
        require(
            highest < grant.token && grant.token <= max_token,
            FormatError::Token,
        )?;
        require(
            lock.admits(grant.limit) && lock.grant_of(owner).is_none(),
            FormatError::Conflict,
        )?;
        lock.put(Holder { owner, grant });
        highest = grant.token;
    }
    reader.end().map(|()| (lock, highest))
}
