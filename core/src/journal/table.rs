//! All of a group's locks at one position, and how records are folded into that.

use std::collections::{BTreeMap, BTreeSet};

use ahash::RandomState;
use hashbrown::HashMap;

use super::frame::{Head, decode_all, encode_onto};
use super::history::{Ending, Recorder};
use super::records::Record;
use crate::change::Change;
use crate::format::{FormatError, record, snapshot};
use crate::lock::Lock;
use crate::name::KeyRef;
use crate::units::{Token, UnixMs};

/// A swap costs the server little. So that it stays so, one of more locks is told only once in a fold.
const FEW_LOCKS: usize = 1_000;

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

    /// Tells of each holder that is not the same in the snapshot that replaces this, if any does.
    #[inline]
    fn end(
        &self,
        recorder: &mut Recorder<'_>,
        name: KeyRef<'_>,
        next: Option<&[u8]>,
        why: &Ending,
    ) {
        let sole = match *self {
            Self::Encoded(bytes) => snapshot::sole_holder(bytes),
            Self::Decoded(_) => None,
        };
        match (sole, next.map(snapshot::sole_holder)) {
            (Some(old), None) => recorder.note(name, old, None, why),
            (Some(old), Some(Some(new))) => {
                let same = Some(new.grant).filter(|it| it.token == old.grant.token);
                recorder.note(name, old, same, why)
            }
            // The history must not make a fold fail.
            _ => {
                let next = next.and_then(|it| decode(it).ok()).unwrap_or_default();
                let lock = match self {
                    Self::Encoded(bytes) => &decode(bytes).unwrap_or_default(),
                    Self::Decoded(lock) => lock,
                };
                for old in lock.holders() {
                    let same = next.holder_of(old.grant.token);
                    recorder.note(name, old, same.map(|it| it.grant), why);
                }
            }
        }
    }
}

fn decode(bytes: &[u8]) -> Result<Lock, FormatError> {
    snapshot::decode(bytes, Token::MAX).map(|(lock, _)| lock)
}

type Database<'a> = HashMap<&'a [u8], Value<'a>, RandomState>;

pub(super) struct Fold<'a, 's> {
    databases: BTreeMap<i32, Database<'a>>,
    recorder: Option<Recorder<'s>>,
    /// The large databases whose locks have been told to have moved in a swap.
    swapped: BTreeSet<i32>,
    /// Records of other keys are then skipped.
    only_key: Option<&'a [u8]>,
}

impl<'a, 's> Fold<'a, 's> {
    pub fn new(recorder: Option<Recorder<'s>>, only_key: Option<&'a [u8]>) -> Self {
        Self {
            databases: BTreeMap::new(),
            recorder,
            swapped: BTreeSet::new(),
            only_key,
        }
    }

    /// Does nothing if no history is kept.
    #[inline]
    pub fn tell(&mut self, tell: impl FnOnce(&mut Recorder<'s>)) {
        self.recorder.as_mut().map(tell);
    }

    pub fn apply(&mut self, records: &'a [u8]) -> Result<(), FormatError> {
        let mut why = None;
        for record in decode_all(records) {
            match record?.0 {
                Record::Because(ending) => why = Some(ending),
                record => self.apply_one(record, why.take().as_ref())?,
            }
        }
        Ok(())
    }

    #[inline]
    fn apply_one(&mut self, record: Record<'a>, why: Option<&Ending>) -> Result<(), FormatError> {
        match record {
            Record::Put(name, _)
            | Record::Drop(name)
            | Record::Change(name, ..)
            | Record::Destroy(name, _)
            | Record::Moved(name, ..)
                if self.only_key.is_some_and(|key| key != name.bytes) => {}
            Record::Put(name, lock) => {
                let old = self.put(name, Value::Encoded(lock));
                self.end(name, old, Some(lock), why.unwrap_or(&Ending::Lapsed));
            }
            Record::Drop(name) => {
                let old = self.take(name);
                self.end(name, old, None, why.unwrap_or(&Ending::Released));
            }
            Record::Change(name, owner, record) => {
                let change = record::decode(owner, record)?;
                let mut lock = self.take_lock(name)?;
                while let Some(stale) = change.holder().and_then(|it| lock.in_the_way_of(it)) {
                    self.change(name, &mut lock, &Change::BreakToken(stale), None);
                }
                self.change(name, &mut lock, &change, why);
                self.put(name, Value::Decoded(lock));
            }
            Record::Destroy(name, token) => {
                let lock = self.take_lock(name)?;
                // The fold may have pruned that holder, and still have the others.
                if lock.oldest().is_some_and(|it| it.grant.token > token) {
                    self.put(name, Value::Decoded(lock));
                } else {
                    self.end(name, Some(Value::Decoded(lock)), None, &Ending::Destroyed);
                }
            }
            Record::Flush(db) => self.remove_all(db, &Ending::Flushed, |_| true),
            Record::Swap(first, second) => self.swap(first, second),
            Record::DropSlots(ranges) => self.remove_all(None, &Ending::Moved, |name| {
                let slot = name.slot();
                (ranges.iter()).any(|&(first, last)| first <= slot && slot <= last)
            }),
            Record::Moved(name, oldest, at) => self.tell(|it| it.note_move(name, oldest, at)),
            Record::Because(_) | Record::Tick => {}
        }
        Ok(())
    }

    #[inline]
    fn end(&mut self, name: KeyRef<'_>, old: Option<Value<'_>>, next: Option<&[u8]>, why: &Ending) {
        if let (Some(old), Some(recorder)) = (old, &mut self.recorder) {
            old.end(recorder, name, next, why);
        }
    }

    fn change(&mut self, name: KeyRef<'_>, lock: &mut Lock, change: &Change, why: Option<&Ending>) {
        self.tell(|it| it.note_change(name, lock, change, why.unwrap_or(&Ending::Destroyed)));
        change.apply_to(lock);
    }

    /// `None` is every database.
    fn remove_all(
        &mut self,
        of_db: Option<i32>,
        why: &Ending,
        is_gone: impl Fn(KeyRef<'_>) -> bool,
    ) {
        let dbs = of_db.map_or(i32::MIN..=i32::MAX, |db| db..=db);
        for (&db, locks) in self.databases.range_mut(dbs) {
            for (bytes, old) in locks.extract_if(|&bytes, _| is_gone(KeyRef { db, bytes })) {
                if let Some(recorder) = &mut self.recorder {
                    old.end(recorder, KeyRef { db, bytes }, None, why);
                }
            }
        }
    }

    fn swap(&mut self, first: i32, second: i32) {
        let moves = [(first, second), (second, first)];
        for (db, to, locks) in moves.map(|(db, to)| (db, to, self.databases.remove(&db))) {
            let Some(locks) = locks else { continue };
            if let Some(recorder) = &mut self.recorder
                && (locks.len() <= FEW_LOCKS || self.swapped.insert(db))
            {
                for (&bytes, old) in &locks {
                    old.end(recorder, KeyRef { db, bytes }, None, &Ending::Moved);
                }
            }
            self.databases.insert(to, locks);
        }
    }

    /// Moves every time by `millis`.
    pub fn shift(&mut self, millis: i64) -> Result<(), FormatError> {
        for value in self.databases.values_mut().flat_map(HashMap::values_mut) {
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

    /// Leaves out the holders that had lapsed by `through`. `now` is the time of the last entry.
    pub fn into_locks(mut self, through: UnixMs, now: UnixMs) -> Result<Vec<u8>, FormatError> {
        // A lapse after the last entry is not certain, and the history has not told it.
        let through = through.min(now);
        let (mut locks, mut encoded) = (Vec::new(), Vec::new());
        for (db, database) in std::mem::take(&mut self.databases) {
            for (bytes, value) in database {
                let name = KeyRef { db, bytes };
                if let Value::Encoded(lock) = value
                    && snapshot::sole_holder(lock).is_some_and(|it| it.grant.deadline > now)
                {
                    encode_onto(&mut locks, &Record::Put(name, lock));
                    continue;
                }
                let mut lock = value.into_lock()?;
                self.tell(|it| it.note_lapses(name, &lock));
                lock.drop_lapsed(through);
                if !lock.is_empty() {
                    encoded.clear();
                    snapshot::encode_onto(&mut encoded, &lock);
                    encode_onto(&mut locks, &Record::Put(name, &encoded));
                }
            }
        }
        self.tell(Recorder::end_chapter);
        locks.shrink_to_fit();
        Ok(locks)
    }

    fn put(&mut self, name: KeyRef<'a>, value: Value<'a>) -> Option<Value<'a>> {
        let database = self.databases.entry(name.db).or_default();
        database.insert(name.bytes, value)
    }

    fn take(&mut self, name: KeyRef<'_>) -> Option<Value<'a>> {
        self.databases.get_mut(&name.db)?.remove(name.bytes)
    }

    pub fn take_lock(&mut self, name: KeyRef<'_>) -> Result<Lock, FormatError> {
        self.take(name)
            .map_or(Ok(Lock::default()), Value::into_lock)
    }
}
