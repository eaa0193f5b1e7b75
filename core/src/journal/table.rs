//! All of a group's locks at one position, and how records are folded into that.

use std::collections::BTreeMap;

use ahash::RandomState;
use hashbrown::HashMap;

use super::frame::{Head, decode_all, encode_onto};
use super::records::Record;
use crate::change::Change;
use crate::format::{FormatError, record, snapshot};
use crate::lock::Lock;
use crate::name::KeyRef;
use crate::units::{Token, UnixMs};

#[derive(Debug)]
pub struct Table {
    pub head: Head,
    /// One [`Record::Put`] for each lock.
    pub(crate) locks: Vec<u8>,
}

/// Most locks are replaced or dropped whole, and so are never decoded.
enum Value<'a> {
    Encoded(&'a [u8]),
    Decoded(Lock),
}

impl Value<'_> {
    fn into_lock(self) -> Result<Lock, FormatError> {
        match self {
            Self::Encoded(bytes) => decode(bytes),
            Self::Decoded(lock) => Ok(lock),
        }
    }
}

fn decode(bytes: &[u8]) -> Result<Lock, FormatError> {
    snapshot::decode(bytes, Token::MAX).map(|(lock, _)| lock)
}

type Database<'a> = HashMap<&'a [u8], Value<'a>, RandomState>;

#[derive(Default)]
pub(super) struct Fold<'a>(BTreeMap<i32, Database<'a>>);

impl<'a> Fold<'a> {
    pub fn apply(&mut self, records: &'a [u8]) -> Result<(), FormatError> {
        decode_all(records).try_for_each(|record| self.apply_one(record?.0))
    }

    fn apply_one(&mut self, record: Record<'a>) -> Result<(), FormatError> {
        match record {
            Record::Put(name, lock) => self.put(name, Value::Encoded(lock)),
            Record::Drop(name) => _ = self.take(name),
            Record::Change(name, owner, record) => {
                let change = record::decode(owner, record)?;
                let mut lock = self.take_lock(name)?;
                while let Some(stale) = change.holder().and_then(|it| lock.in_the_way_of(it)) {
                    Change::BreakToken(stale).apply_to(&mut lock);
                }
                change.apply_to(&mut lock);
                self.put(name, Value::Decoded(lock));
            }
            Record::Destroy(name, token) => {
                let lock = self.take_lock(name)?;
                // The fold may have pruned that holder, and still have the others.
                if lock.oldest().is_some_and(|it| it.grant.token > token) {
                    self.put(name, Value::Decoded(lock));
                }
            }
            Record::Flush(db) => self.0.retain(|&other, _| db.is_some_and(|db| db != other)),
            Record::Swap(first, second) => {
                let swapped = [
                    (second, self.0.remove(&first)),
                    (first, self.0.remove(&second)),
                ];
                let swapped = swapped.into_iter();
                self.0
                    .extend(swapped.filter_map(|(db, it)| Some((db, it?))));
            }
            Record::DropSlots(ranges) => {
                for (&db, locks) in &mut self.0 {
                    locks.retain(|&bytes, _| {
                        let slot = KeyRef { db, bytes }.slot();
                        !(ranges.iter()).any(|&(first, last)| first <= slot && slot <= last)
                    });
                }
            }
        }
        Ok(())
    }

    /// Moves every time by `millis`.
    pub fn shift(&mut self, millis: i64) -> Result<(), FormatError> {
        for value in self.0.values_mut().flat_map(HashMap::values_mut) {
            let lock = std::mem::replace(value, Value::Encoded(&[])).into_lock()?;
            *value = Value::Decoded(Lock::of(lock.holders().map(|mut holder| {
                holder.grant.deadline = holder.grant.deadline.shifted(millis);
                holder.grant.granted_at = holder.grant.granted_at.shifted(millis);
                holder
            })));
        }
        Ok(())
    }

    /// Takes each of these locks, unless its key has one with as new a grant.
    pub fn add_newer(&mut self, locks: &'a [u8]) -> Result<(), FormatError> {
        let newest = |lock: &Lock| lock.holders().last().map(|it| it.grant.token);
        for record in decode_all(locks) {
            if let (Record::Put(name, bytes), _) = record? {
                let (old, new) = (self.take_lock(name)?, decode(bytes)?);
                let is_newer = newest(&new) > newest(&old);
                self.put(name, Value::Decoded(if is_newer { new } else { old }));
            }
        }
        Ok(())
    }

    /// Leaves out the holders that had lapsed by `through`.
    pub fn into_locks(self, through: UnixMs) -> Result<Vec<u8>, FormatError> {
        let (mut locks, mut encoded) = (Vec::new(), Vec::new());
        for (db, database) in self.0 {
            for (bytes, value) in database {
                let mut lock = value.into_lock()?;
                lock.drop_lapsed(through);
                if !lock.is_empty() {
                    encoded.clear();
                    snapshot::encode_onto(&mut encoded, &lock);
                    encode_onto(&mut locks, &Record::Put(KeyRef { db, bytes }, &encoded));
                }
            }
        }
        locks.shrink_to_fit();
        Ok(locks)
    }

    fn put(&mut self, name: KeyRef<'a>, value: Value<'a>) {
        self.0.entry(name.db).or_default().insert(name.bytes, value);
    }

    fn take(&mut self, name: KeyRef<'_>) -> Option<Value<'a>> {
        self.0.get_mut(&name.db)?.remove(name.bytes)
    }

    fn take_lock(&mut self, name: KeyRef<'_>) -> Result<Lock, FormatError> {
        self.take(name)
            .map_or(Ok(Lock::default()), Value::into_lock)
    }
}
