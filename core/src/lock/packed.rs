//! A sole holder as bytes: its grant in 26, and then its owner.
//!
//! With its length, that is 28 bytes and the owner, which keeps an owner of 100 bytes within the
//! allocator's 128-byte class.

use super::grant::{Grant, Holder};
use crate::units::{ClientId, Limit, Token, UnixMs};

pub(super) type PackedGrant = [u8; 26];

/// A little-endian number: where it starts, and how many bytes it has.
#[derive(Clone, Copy)]
struct Field(usize, usize);

/// Zero once the holder has left.
const TOKEN: Field = Field(0, 7);
const DEADLINE: Field = Field(7, 6);
/// From the grant to the deadline.
const SPAN: Field = Field(13, 5);
/// Zero for none: the server's ids start at 1.
const CLIENT: Field = Field(18, 5);
const HOLDS: usize = 23;
const LIMIT: usize = 24;
const WEIGHT: usize = 25;

impl Field {
    #[inline]
    fn max(self) -> u64 {
        u64::MAX >> (64 - 8 * self.1)
    }

    #[inline]
    fn read(self, packed: &PackedGrant) -> u64 {
        let word = packed[self.0..].first_chunk().expect("it is not the last");
        u64::from_le_bytes(*word) & self.max()
    }

    /// It zeroes the start of the next field, so the fields are written in order.
    #[inline]
    fn write(self, packed: &mut PackedGrant, number: u64) -> Option<()> {
        *packed[self.0..].first_chunk_mut()? = number.to_le_bytes();
        (number <= self.max()).then_some(())
    }
}

/// `None` if a number does not fit.
#[inline]
pub(super) fn pack(grant: &Grant) -> Option<PackedGrant> {
    let mut packed = PackedGrant::default();
    TOKEN.write(&mut packed, grant.token.0)?;
    DEADLINE.write(&mut packed, grant.deadline.0)?;
    SPAN.write(
        &mut packed,
        grant.deadline.0.checked_sub(grant.granted_at.0)?,
    )?;
    CLIENT.write(&mut packed, grant.client.map_or(0, |client| client.0))?;
    packed[HOLDS] = grant.holds.try_into().ok()?;
    packed[LIMIT] = grant.limit.number().try_into().ok()?;
    packed[WEIGHT] = grant.weight.try_into().ok()?;
    Some(packed)
}

/// `None` if the bytes are empty, or their holder has left.
#[inline]
pub(super) fn unpack(bytes: &[u8]) -> Option<Holder<'_>> {
    let (packed, owner) = bytes.split_first_chunk()?;
    let (token, deadline) = (TOKEN.read(packed), DEADLINE.read(packed));
    let grant = Grant {
        token: Token(token),
        deadline: UnixMs(deadline),
        granted_at: UnixMs(deadline - SPAN.read(packed)),
        holds: packed[HOLDS].into(),
        limit: Limit::from_number(packed[LIMIT].into()),
        weight: packed[WEIGHT].into(),
        client: Some(CLIENT.read(packed))
            .filter(|&id| id != 0)
            .map(ClientId),
    };
    (token != 0).then_some(Holder { owner, grant })
}

/// Returns false, and changes nothing, unless the holder fits these very bytes.
#[inline]
pub(super) fn overwrite(bytes: &mut [u8], Holder { owner, grant }: Holder<'_>) -> bool {
    match (bytes.split_first_chunk_mut(), pack(&grant)) {
        (Some((old_grant, old_owner)), Some(packed)) if old_owner.len() == owner.len() => {
            *old_grant = packed;
            old_owner.copy_from_slice(owner);
            true
        }
        _ => false,
    }
}

/// Removes the holder, and leaves its room for the next.
#[inline]
pub(super) fn vacate(bytes: &mut [u8]) {
    if let Some(packed) = bytes.first_chunk_mut() {
        *packed = PackedGrant::default();
    }
}
