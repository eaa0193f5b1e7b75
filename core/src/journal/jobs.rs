//! A journal's slow work. It is handed out, so that a thread can do it while entries are appended.

use std::sync::Arc;

use super::contents::{Contents, Point};
use super::file::{File, Handle, Log, RETIRED, Word, set_state};
use super::frame::{Frame, Head, encode_onto};
use super::history::{Moment, Recorder, Store};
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
    /// If this node opens an epoch with the table: where the history goes on from.
    pub adopted_from: Option<Moment>,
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

pub(super) struct Rewrite<F: File> {
    pub contents: Contents<F>,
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
    /// `history` gets its chapters before the journal gives up the entries that they tell of.
    pub fn run(self, history: Option<Store<'_>>) -> Done<F> {
        Done(match self.0 {
            Work::Sync(live, point) => Outcome::Synced(live.sync().map(|()| point), None),
            Work::Retire(live, point, mut spare, len) => {
                if !Rule::RetireAfterSync.holds() {
                    _ = retire(&mut spare, len);
                }
                let synced = live.sync().and_then(|()| retire(&mut spare, len));
                Outcome::Synced(synced.map(|()| point), Some(spare))
            }
            Work::Rewrite(rewrite) => rewrite.run(history),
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
    fn run(mut self, history: Option<Store<'_>>) -> Outcome<F> {
        let recipe = self.recipe.take();
        let table = recipe
            .map(|it| self.fold(it, history).map(Arc::new))
            .transpose();
        let mut log = Log::over(self.spare, self.contents.point.generation.wrapping_add(1));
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

    fn fold(&self, recipe: Recipe, history: Option<Store<'_>>) -> Result<Table, String> {
        let recorder = history.map(Recorder::new::<F>);
        let locks = match &recipe.base {
            Base::Own => (self.contents).fold(recorder, None, |it, _| self.finish(&recipe, it))?,
            Base::Locks(locks) => {
                let mut fold = Fold::new(recorder, None);
                let folded = fold.apply(locks).and_then(|()| self.finish(&recipe, fold));
                folded.map_err(|why| why.to_string())?
            }
        };
        let head = recipe.head;
        Ok(Table { head, locks })
    }

    fn finish<'a>(
        &self,
        recipe: &'a Recipe,
        mut fold: Fold<'a, '_>,
    ) -> Result<Vec<u8>, FormatError> {
        if let Some(from) = recipe.adopted_from {
            fold.tell(|recorder| recorder.begin_chapter(from, Moment::before(&recipe.head)));
        }
        if recipe.shift != 0 {
            fold.shift(recipe.shift)?;
        }
        fold.add_newer(&recipe.added)?;
        fold.into_locks(self.lapsed_through, recipe.head.time)
    }
}
