//! What a chapter says of one grant. The order of variants and fields is the stored format.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::lock::Grant;
use crate::name::KeyRef;
use crate::units::{Token, UnixMs};

/// A longer key is stored as this much of it and a hash, so that a chapter always fits in a message.
const KEY_BYTES: usize = 1_024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Released,
    /// Released with `AFTER`, so that the lock stayed taken until then.
    KeptUntil(UnixMs),
    Lapsed,
    /// Its connection closed, which cut its lease short. That is how it ended if it then lapsed.
    Disconnected,
    /// It was taken back, because its reply could not be sent or confirmed.
    Undone,
    /// By whom.
    Broken(Box<str>),
    /// Another command took the lock from its key.
    Destroyed,
    Flushed,
    /// It went on at another key, or in another database or shard.
    Moved,
}

impl Ending {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Released | Self::KeptUntil(_) => "released",
            Self::Lapsed => "lapsed",
            Self::Disconnected => "disconnected",
            Self::Undone => "undone",
            Self::Broken(_) => "broken",
            Self::Destroyed => "destroyed",
            Self::Flushed => "flushed",
            Self::Moved => "moved",
        }
    }
}

/// Its [`Owner`](super::owner::Owner) follows it.
///
/// One with an empty owner says that a lock which seemed destroyed had only moved. It has that lock's oldest
/// token, and ends when the lock left.
#[derive(Serialize, Deserialize)]
pub(super) struct Line<'a> {
    #[serde(borrow)]
    pub key: KeyRef<'a>,
    #[serde(with = "postcard::fixint::le")]
    token: u64,
    /// Both count from the token's own millisecond, which keeps them short.
    start: i64,
    end: i64,
    pub limit: u32,
    pub ending: Cow<'a, Ending>,
}

impl<'a> Line<'a> {
    /// The key must be as [`stored_key`] gives it.
    #[inline]
    pub fn new(key: KeyRef<'a>, grant: Grant, end: UnixMs, ending: &'a Ending) -> Self {
        Self {
            key,
            token: grant.token.0,
            start: offset(grant.token, grant.granted_at),
            end: offset(grant.token, end),
            limit: grant.limit.number(),
            ending: Cow::Borrowed(ending),
        }
    }

    pub fn of_move(key: KeyRef<'a>, oldest: Token, left_at: UnixMs) -> Self {
        Self {
            key,
            token: oldest.0,
            start: 0,
            end: offset(oldest, left_at),
            limit: 0,
            ending: Cow::Owned(Ending::Moved),
        }
    }

    pub fn token(&self) -> Token {
        Token(self.token)
    }

    pub fn start(&self) -> UnixMs {
        UnixMs(self.token / 1000).shifted(self.start)
    }

    pub fn end(&self) -> UnixMs {
        UnixMs(self.token / 1000).shifted(self.end)
    }
}

#[inline]
fn offset(token: Token, time: UnixMs) -> i64 {
    time.0 as i64 - (token.0 / 1000) as i64
}

#[inline]
pub(super) fn stored_key(key: &[u8]) -> Cow<'_, [u8]> {
    match key.len() > KEY_BYTES {
        true => [&key[..KEY_BYTES], &xxh3_64(key).to_le_bytes()]
            .concat()
            .into(),
        false => key.into(),
    }
}
