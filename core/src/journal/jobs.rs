//! A journal's slow work. It is handed out, so that a thread can do it while entries are appended.

use std::sync::Arc;

use super::file::{End, File, HEADER_BYTES, Handle, Log, RETIRED, Word, set_state};
use super::frame::{Frame, Head, encode_onto};
use super::table::{Fold, Table};
use crate::format::FormatError;
use crate::rule::Rule;
use crate::units::{ClockLead, UnixMs};

/// The table that is to replace a journal.
pub(crate) struct Recipe {
    pub head: Head,
    pub base: Base,
    /// Milliseconds to add to the base's times.
    pub shift: i64,
    /// Locks from the keyspace, which replace older ones.
    pub added: Vec<u8>,
    pub clock: Option<ClockLead>,
}

pub(crate) enum Base {
    Own,
    Locks(Vec<u8>),
}

pub struct Job<F: File>(pub(super) Work<F>);

pub(super) enum Work<F: File> {
    Sync(F::Handle, Point),
    /// Syncs the live file, and then marks the other as one that no longer counts.
    Retire(F::Handle, Point, F, usize),
    Rewrite(Box<Rewrite<F>>),
}

/// How far a sync reaches.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub frames: u64,
    pub generation: u64,
    pub len: usize,
}

pub(super) struct Rewrite<F: File> {
    pub live: F::Handle,
    pub point: Point,
    /// Entries that the live file had no room for.
    pub overflow: Vec<Vec<u8>>,
    /// `None` if the node has no table.
    pub recipe: Option<Recipe>,
    pub lapsed_through: UnixMs,
    pub spare: F,
    /// Whether the spare gives back all the room that it does not need.
    pub shrinks: bool,
}

/// What a [`Job`] has to tell its journal.
pub struct Done<F: File>(pub(super) Outcome<F>);

pub(super) enum Outcome<F> {
    /// With the spare file, if the job had it.
    Synced(Result<Point, String>, Option<F>),
    Rewritten {
        /// An error is that the live file cannot be read, or a table from another node is malformed.
        table: Result<Option<Arc<Table>>, String>,
        log: Log<F>,
        /// Whether the log has the table.
        written: Result<(), String>,
    },
}

impl<F: File> Job<F> {
    pub fn run(self) -> Done<F> {
        Done(match self.0 {
            Work::Sync(live, point) => Outcome::Synced(live.sync().map(|()| point), None),
            Work::Retire(live, point, mut spare, len) => {
                if !Rule::RetireAfterSync.holds() {
                    _ = retire(&mut spare, len);
                }
                let synced = live.sync().and_then(|()| retire(&mut spare, len));
                Outcome::Synced(synced.map(|()| point), Some(spare))
            }
            Work::Rewrite(rewrite) => rewrite.run(),
        })
    }
}

fn retire(spare: &mut impl File, len: usize) -> Result<(), String> {
    set_state(spare, RETIRED)?;
    spare.handle().sync()?;
    // With as much room as the live file, it can take over even on a full disk.
    if spare.bytes().len() != len {
        _ = spare.resize(len);
    }
    Ok(())
}

impl<F: File> Rewrite<F> {
    fn run(mut self) -> Outcome<F> {
        let recipe = self.recipe.take();
        let table = recipe.map(|it| self.fold(it).map(Arc::new)).transpose();
        let mut log = Log::over(self.spare, self.point.generation.wrapping_add(1));
        debug_assert_eq!(Word::State.get(log.file.bytes()), RETIRED);
        let mut frame = Vec::new();
        if let Ok(Some(table)) = &table {
            let (head, locks) = (table.head.clone().into(), &table.locks);
            encode_onto(&mut frame, &Frame::Table { head, locks });
        }
        let needed = frame.len() + F::SPARE_BYTES;
        let most = if self.shrinks {
            0
        } else {
            needed + 16 * F::SPARE_BYTES
        };
        if log.file.bytes().len() > needed + most {
            _ = log.file.resize(needed);
        }
        let written = match frame.is_empty() {
            true => Ok(()),
            false => log.append(&frame),
        };
        Outcome::Rewritten {
            table,
            log,
            written,
        }
    }

    fn fold(&self, recipe: Recipe) -> Result<Table, String> {
        let locks = match &recipe.base {
            Base::Locks(locks) => self.finish(&recipe, [Ok(&locks[..])].into_iter()),
            Base::Own => self.live.read(HEADER_BYTES..self.point.len, |bytes| {
                let mut end = End::of_header(self.point.generation);
                let overflow = self.overflow.iter().map(Vec::as_slice);
                let frames = end.read_on(bytes).chain(overflow);
                let locks = self.finish(&recipe, frames.map(records_of))?;
                let is_all = end.len == self.point.len;
                is_all.then_some(locks).ok_or(FormatError::Checksum)
            })?,
        };
        Ok(Table {
            head: recipe.head,
            locks: locks.map_err(|why| why.to_string())?,
        })
    }

    fn finish<'a>(
        &self,
        recipe: &'a Recipe,
        mut records: impl Iterator<Item = Result<&'a [u8], FormatError>>,
    ) -> Result<Vec<u8>, FormatError> {
        let mut fold = Fold::default();
        records.try_for_each(|records| fold.apply(records?))?;
        if recipe.shift != 0 {
            fold.shift(recipe.shift)?;
        }
        fold.add_newer(&recipe.added)?;
        fold.into_locks(self.lapsed_through)
    }
}

fn records_of(frame: &[u8]) -> Result<&[u8], FormatError> {
    match postcard::from_bytes(frame).or(Err(FormatError::Malformed))? {
        Frame::Table { locks, .. } => Ok(locks),
        Frame::Records { records, .. } => Ok(records),
        Frame::Meta(_) | Frame::Lists(_) => Ok(&[]),
    }
}
