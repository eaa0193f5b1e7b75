//! A sole holder as bytes: its grant in 26, and then its owner.
//!
//! With its length, that is 28 bytes and the owner, which keeps an owner of 100 bytes within the
//! allocator's 128-byte class. A grant with a number that is too large for that takes 48.

use super::grant::{Grant, Holder};
use crate::units::{ClientId, Limit, Token, UnixMs};

/// Three words and a short one. Each is written and read whole, since the CPU stalls on a read that
/// spans two recent writes.
///
/// | Word | Low bits | High bits |
/// |---|---|---|
/// | 0 | 55: the token, or zero once the holder has left | `WIDE`, which is clear; holds |
/// | 1 | 48: the deadline | limit, weight |
/// | 2 | 40: the client, or zero for none | the low 24 of the span from grant to deadline |
/// | 3 | 16: the rest of that span | |
type Narrow = [u8; 26];

/// Six words: `WIDE` and holds; the token; the deadline; the time of the grant; the client; limit
/// and weight.
type Wide = [[u8; 8]; 6];

const WIDE: u64 = 1 << 55;

/// Lends out the grant's bytes.
#[inline]
pub(super) fn with_packed<T>(grant: &Grant, take: impl FnOnce(&[u8]) -> T) -> T {
    match narrow(grant) {
        Some(packed) => take(&packed),
        None => take(wide(grant).as_flattened()),
    }
}

fn low(bits: u32, word: u64) -> u64 {
    word & ((1 << bits) - 1)
}

/// `None` if a number does not fit.
#[inline]
fn narrow(grant: &Grant) -> Option<Narrow> {
    let (token, deadline) = (grant.token.0, grant.deadline.0);
    let span = deadline.checked_sub(grant.granted_at.0)?;
    let client = grant.client.map_or(0, |client| client.0);
    let [holds, limit, weight] = [grant.holds, grant.limit.number(), grant.weight].map(u64::from);
    let lost = token >> 55 | deadline >> 48 | (client | span) >> 40 | (holds | limit | weight) >> 8;
    if lost != 0 {
        return None;
    }
    let mut packed = Narrow::default();
    packed[..8].copy_from_slice(&(token | holds << 56).to_le_bytes());
    packed[8..16].copy_from_slice(&(deadline | limit << 48 | weight << 56).to_le_bytes());
    packed[16..24].copy_from_slice(&(client | span << 40).to_le_bytes());
    packed[24..].copy_from_slice(&((span >> 24) as u16).to_le_bytes());
    Some(packed)
}

#[cold]
fn wide(grant: &Grant) -> Wide {
    let words = [
        WIDE | u64::from(grant.holds),
        grant.token.0,
        grant.deadline.0,
        grant.granted_at.0,
        grant.client.map_or(0, |client| client.0),
        u64::from(grant.limit.number()) | u64::from(grant.weight) << 32,
    ];
    words.map(u64::to_le_bytes)
}

#[cold]
fn unpack_wide(bytes: &[u8]) -> Option<Holder<'_>> {
    let (packed, owner) = bytes.split_at_checked(size_of::<Wide>())?;
    let words: &Wide = packed.as_chunks().0.try_into().ok()?;
    let [holds, token, deadline, granted_at, client, share] = words.map(u64::from_le_bytes);
    let grant = Grant {
        token: Token(token),
        deadline: UnixMs(deadline),
        granted_at: UnixMs(granted_at),
        holds: holds as u32,
        limit: Limit::from_number(share as u32),
        weight: (share >> 32) as u32,
        client: (client != 0).then_some(ClientId(client)),
    };
    Some(Holder { owner, grant })
}

/// `None` if the bytes are empty, or their holder has left.
#[inline]
pub(super) fn unpack(bytes: &[u8]) -> Option<Holder<'_>> {
    let (packed, owner): (&Narrow, _) = bytes.split_first_chunk()?;
    let (&[first, second, third], &[a, b]) = packed.as_chunks() else {
        return None;
    };
    let [first, second, third] = [first, second, third].map(u64::from_le_bytes);
    if first & WIDE != 0 {
        return unpack_wide(bytes);
    }
    let span = third >> 40 | u64::from(u16::from_le_bytes([a, b])) << 24;
    let grant = Grant {
        token: Token(low(55, first)),
        deadline: UnixMs(low(48, second)),
        granted_at: UnixMs(low(48, second) - span),
        holds: (first >> 56) as u32,
        limit: Limit::from_number(low(8, second >> 48) as u32),
        weight: (second >> 56) as u32,
        client: Some(low(40, third)).filter(|&id| id != 0).map(ClientId),
    };
    (grant.token.0 != 0).then_some(Holder { owner, grant })
}

/// Returns false, and changes nothing, unless the holder fits these very bytes.
#[inline]
pub(super) fn overwrite(bytes: &mut [u8], Holder { owner, grant }: Holder<'_>) -> bool {
    with_packed(&grant, |packed| {
        let fits = bytes.len() == packed.len() + owner.len();
        if fits {
            let (old_grant, old_owner) = bytes.split_at_mut(packed.len());
            old_grant.copy_from_slice(packed);
            old_owner.copy_from_slice(owner);
        }
        fits
    })
}

/// Removes the holder, and leaves its room for the next.
#[inline]
pub(super) fn vacate(bytes: &mut [u8]) {
    if let Some(packed) = bytes.first_chunk_mut() {
        *packed = Narrow::default();
    }
}
