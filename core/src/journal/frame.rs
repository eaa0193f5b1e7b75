//! What a journal's file is made of. The order of variants and fields is the stored format.

use std::iter;

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use super::ids::{Epoch, Id, Position};
use super::lists::Lists;
use crate::format::FormatError;
use crate::units::{ClockLead, Token, UnixMs};

#[derive(Serialize, Deserialize)]
pub(crate) enum Frame<'a> {
    /// Replaces the last one.
    Meta(Box<Meta>),
    /// What the entries start from. A file has one at most.
    Table {
        head: Box<Head>,
        #[serde(with = "serde_bytes")]
        locks: &'a [u8],
    },
    /// An entry that changes locks, or only raises the floor.
    Records {
        reach: Bound,
        #[serde(with = "whole_word")]
        time: UnixMs,
        #[serde(with = "serde_bytes")]
        records: &'a [u8],
    },
    /// An entry that changes the group.
    Lists(Lists),
}

/// Two bytes more than a varint, but every command pays less for it.
mod whole_word {
    use postcard::fixint::le;
    use serde::{Deserializer, Serializer, de};

    use crate::units::UnixMs;

    #[inline]
    pub fn serialize<S: Serializer>(time: &UnixMs, to: S) -> Result<S::Ok, S::Error> {
        le::serialize(&time.0, to)
    }

    #[inline]
    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<UnixMs, D::Error> {
        UnixMs::try_from(le::deserialize::<D, u64>(from)?).map_err(de::Error::custom)
    }
}

/// The latest deadline and the highest token of some entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bound {
    pub deadline: UnixMs,
    pub token: Token,
}

impl Bound {
    /// Of entries that promise nothing, such as releases.
    pub const NONE: Self = Self {
        deadline: UnixMs(0),
        token: Token(0),
    };

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.deadline >= other.deadline && self.token >= other.token
    }

    #[inline]
    pub fn wider(self, other: Self) -> Self {
        Self {
            deadline: self.deadline.max(other.deadline),
            token: self.token.max(other.token),
        }
    }

    pub fn narrower(self, other: Self) -> Self {
        Self {
            deadline: self.deadline.min(other.deadline),
            token: self.token.min(other.token),
        }
    }
}

/// All that a group agrees on, apart from the locks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub group: Id,
    pub position: Position,
    /// Of the last entry that has one, or of the epoch's start.
    pub time: UnixMs,
    pub(crate) lists: Lists,
    pub floor: Token,
    /// No new grant is made before this, since a lease that the journal lacks may be running.
    pub grace_until: UnixMs,
    /// A grant up to this token may have ended without the journal knowing.
    pub doubted_through: Token,
    /// The group has had no lock and no second member.
    pub is_unused: bool,
}

impl Head {
    /// Does nothing unless the frame is an entry.
    #[inline]
    pub(super) fn advance(&mut self, frame: &Frame<'_>) {
        match frame {
            Frame::Meta(_) | Frame::Table { .. } => return,
            Frame::Records { reach, time, .. } => {
                self.time = *time;
                self.floor = self.floor.max(reach.token);
                self.is_unused &= reach.deadline == Bound::NONE.deadline;
            }
            Frame::Lists(lists) => {
                self.lists.clone_from(lists);
                self.is_unused = false;
            }
        }
        self.position.seq = self.position.seq.saturating_add(1);
    }
}

/// What one node knows of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Meta {
    /// A hash of the files' inodes and birth times, by which a copy is known.
    pub files: u64,
    /// It is new in each group that the node joins.
    pub node: Id,
    /// A table of any other group counts only for its floor.
    pub group: Option<Id>,
    /// The highest epoch of that group that the node has heard of.
    pub promise: Epoch,
    /// It has been linked to a primary that may be in another group.
    pub is_displaced: bool,
    /// It has been a replica since it last led, so the keyspace may be another node's.
    pub has_replicated: bool,
    /// The files are a copy of a lone node's, so it may found a group from their table.
    pub is_lone_copy: bool,
    /// Of the entries that a power loss has taken.
    pub gap: Bound,
    /// Of the later entries that are relied on before they are synced.
    pub bound: Bound,
    /// Of the clock that the deadlines are on. It is not known after a reboot.
    pub clock: Option<ClockLead>,
    /// The server syncs its AOF before each reply, so that can fill a gap.
    pub aof_has_all: bool,
    pub wards: Vec<Ward>,
}

/// What a witness remembers of another shard's group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ward {
    pub group: Id,
    /// The witness's own id in that group.
    pub voter: Id,
    pub promise: Epoch,
    pub lists: Option<(Position, Lists)>,
}

#[inline(always)]
pub(crate) fn encode_onto(bytes: &mut Vec<u8>, value: &impl Serialize) {
    postcard::serialize_with_flavor(value, Onto(bytes)).expect("a vector has room");
}

/// The library's own form of this moves the vector about, which every command would pay for.
struct Onto<'v>(&'v mut Vec<u8>);

impl Flavor for Onto<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Values that stand one after another, each with its bytes. An error is the last item.
pub(crate) fn decode_all<'a, T: Deserialize<'a>>(
    mut bytes: &'a [u8],
) -> impl Iterator<Item = Result<(T, &'a [u8]), FormatError>> {
    iter::from_fn(move || {
        let all = Some(std::mem::take(&mut bytes)).filter(|all| !all.is_empty())?;
        let Ok((value, rest)) = postcard::take_from_bytes(all) else {
            return Some(Err(FormatError::Malformed));
        };
        bytes = rest;
        Some(Ok((value, &all[..all.len() - rest.len()])))
    })
}
