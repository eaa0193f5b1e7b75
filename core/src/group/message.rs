//! What nodes send each other. The order of variants and fields is the format.

use serde::{Deserialize, Serialize};

use crate::journal::{Bound, Epoch, Head, Id, Lists, Name, Position, Table, Ward};
use crate::units::{Token, UnixUs};

/// The argument of a follower's `LOCK.FOLLOW`.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Report {
    pub name: Name,
    pub may_join: bool,
    pub is_leaving: bool,
    /// `None` while the follower is busy syncing, and only shows that it lives.
    pub state: Option<State>,
    pub upload: Option<Piece>,
}

/// All of it is synced, or within a synced bound.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    pub node: Id,
    pub group: Option<Id>,
    pub promise: Epoch,
    /// `None` unless it has a table of that group.
    pub head: Option<Head>,
    pub gap: Bound,
    pub floor: Token,
    /// The clock that its deadlines are on shows this at least.
    pub time: Option<UnixUs>,
}

/// The reply to a [`Report`].
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Order {
    /// With the primary's group, if it has one.
    Wait(Option<Id>),
    /// A follower of another group joins this one.
    Promise(Id, Epoch),
    /// Send your table, from this offset.
    Upload(u64),
    Table(UnixUs, Piece),
    Entries {
        time: UnixUs,
        after: Position,
        #[serde(with = "serde_bytes")]
        frames: Vec<u8>,
    },
    /// The group can do without you.
    Farewell,
    /// This is a replica. Dial its primary.
    Upstream(String, u16),
    /// This primary has opted out, and wants no followers.
    Alone,
}

/// Between a primary and a witness, over the cluster bus.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum BusMessage {
    /// Promise this epoch, and keep these lists.
    Ask(Id, Epoch, Option<(Position, Lists)>),
    Testimony(Ward),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Piece {
    pub head: Head,
    pub total: u64,
    pub offset: u64,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Piece {
    pub fn of(table: &Table, offset: u64, most: usize) -> Self {
        let rest = table.locks.get(offset as usize..).unwrap_or_default();
        Self {
            head: table.head.clone(),
            total: table.locks.len() as u64,
            offset,
            bytes: rest[..rest.len().min(most)].to_vec(),
        }
    }

    /// `None` if this is the last.
    pub fn next_offset(&self) -> Option<u64> {
        Some(self.offset + self.bytes.len() as u64).filter(|&end| end < self.total)
    }
}

/// A table that is arriving in pieces.
#[derive(Default)]
pub(super) struct Download(Option<Box<Table>>);

impl Download {
    pub fn offset(&self) -> u64 {
        self.0.as_ref().map_or(0, |table| table.locks.len() as u64)
    }

    /// Returns the table once it is whole. A piece that does not fit starts it again.
    pub fn add(&mut self, piece: Piece) -> Option<Table> {
        let fits = |it: &Table| it.head == piece.head && it.locks.len() as u64 == piece.offset;
        let mut locks = match self.0.take().filter(|it| fits(it)) {
            Some(table) => table.locks,
            None if piece.offset == 0 => Vec::new(),
            None => return None,
        };
        locks.extend(piece.bytes);
        let (head, is_whole) = (piece.head, locks.len() as u64 >= piece.total);
        self.0 = Some(Table { head, locks }.into());
        self.0.take_if(|_| is_whole).map(|table| *table)
    }
}
