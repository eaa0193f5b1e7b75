//! What an entry says of the locks. The order of variants and fields is the stored format.

use serde::{Deserialize, Serialize};

use super::frame::{Bound, decode_all, encode_onto};
use super::history::Ending;
use crate::change::Change;
use crate::format::{record, snapshot};
use crate::lock::Lock;
use crate::name::KeyRef;
use crate::units::{Token, UnixMs};

#[derive(Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// The key holds this snapshot. A table is made of these alone.
    Put(
        #[serde(borrow)] KeyRef<'a>,
        #[serde(with = "serde_bytes")] &'a [u8],
    ),
    Drop(KeyRef<'a>),
    /// An owner and a record of the replication stream, for a lock with several holders.
    Change(
        KeyRef<'a>,
        #[serde(with = "serde_bytes")] &'a [u8],
        #[serde(with = "serde_bytes")] &'a [u8],
    ),
    /// Drops the lock if it has this token. The server can report a deletion after the next grant.
    Destroy(KeyRef<'a>, Token),
    /// `None` is every database.
    Flush(Option<i32>),
    Swap(i32, i32),
    /// Drops the locks in these ranges of Cluster slots, which include both their ends.
    DropSlots(Vec<(u16, u16)>),
    /// This and the rest change no lock, and are for the history. It says why the next record ends grants.
    /// Without it, a `Drop` is a release, and a `Put` finds the old holders gone.
    Because(Ending),
    /// The lock with this oldest token, which left this key at this time, was not destroyed.
    Moved(KeyRef<'a>, Token, UnixMs),
    /// It shows that the entry's time has come, so that the leases until then have lapsed. Once it is
    /// confirmed, it also shows that its primary still led.
    Tick,
}

/// The record at `offset`, which moves past it. `None` at the end, or at anything malformed.
pub(crate) fn next_record<'a>(records: &'a [u8], offset: &mut usize) -> Option<Record<'a>> {
    let (record, bytes) = decode_all(&records[*offset..]).next()?.ok()?;
    *offset += bytes.len();
    Some(record)
}

/// Records that reach the journal together, or not at all.
#[derive(Debug, Default)]
pub struct Entry {
    pub(crate) reach: Bound,
    /// It is set as the entry is journalled, and stays until the next one is.
    pub(crate) time: UnixMs,
    pub(crate) records: Vec<u8>,
    snapshot: Vec<u8>,
}

impl Entry {
    /// Buffers up to this size are kept for the next entry.
    const KEPT_BYTES: usize = 4096;

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty() && self.reach == Bound::NONE
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.reach = Bound::NONE;
        for buffer in [&mut self.records, &mut self.snapshot] {
            buffer.clear();
            buffer.shrink_to(Self::KEPT_BYTES);
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, record: &Record<'_>) {
        encode_onto(&mut self.records, record);
    }

    /// `after` is the lock that the change has left, and `why` is why it ends grants, if it does.
    #[inline]
    pub(crate) fn add_change(
        &mut self,
        name: KeyRef<'_>,
        change: &Change,
        after: Option<&Lock>,
        why: &Ending,
    ) {
        if let Some(holder) = change.holder() {
            self.widen(holder.grant.deadline, holder.grant.token);
        } else if after.is_some() || *why != Ending::Released {
            self.add(&Record::Because(why.clone()));
        }
        match after {
            None => self.add(&Record::Drop(name)),
            // This does not depend on what the journal had, which may be a lock that has expired.
            Some(lock) if lock.len() == 1 => self.add_snapshot(name, lock),
            Some(_) => {
                let record = record::encode(change);
                self.add(&Record::Change(name, change.owner(), record.as_bytes()));
            }
        }
    }

    /// For a key whose lock came or went without the engine.
    pub(crate) fn add_state(&mut self, name: KeyRef<'_>, lock: Option<&Lock>) {
        let Some(lock) = lock else {
            self.add(&Record::Because(Ending::Moved));
            return self.add(&Record::Drop(name));
        };
        for holder in lock.holders() {
            self.widen(holder.grant.deadline, holder.grant.token);
        }
        self.add_snapshot(name, lock);
    }

    pub(crate) fn add_floor(&mut self, floor: Token) {
        self.widen(Bound::NONE.deadline, floor);
    }

    #[inline]
    fn add_snapshot(&mut self, name: KeyRef<'_>, lock: &Lock) {
        self.snapshot.clear();
        snapshot::encode_onto(&mut self.snapshot, lock);
        encode_onto(&mut self.records, &Record::Put(name, &self.snapshot));
    }

    #[inline]
    fn widen(&mut self, deadline: UnixMs, token: Token) {
        self.reach = self.reach.wider(Bound { deadline, token });
    }
}
