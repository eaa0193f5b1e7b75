//! Writing a new table to the spare file, which then takes over.

use std::mem;
use std::sync::Arc;

use super::{Journal, PRUNE_MARGIN, Purpose, RETRY_AFTER, SYNC_EVERY, TIDY_EVERY};
use crate::journal::file::{File, HEADER_BYTES, Log};
use crate::journal::frame::{Bound, Frame};
use crate::journal::history::Moment;
use crate::journal::jobs::{Base, Job, Recipe, Rewrite, Work};
use crate::journal::table::Table;
use crate::units::Monotonic;

impl<F: File> Journal<F> {
    /// No entry may be appended until the journal has settled, or this is cancelled.
    pub fn replace(&mut self, recipe: Recipe) {
        if self.rewrite.is_some() {
            self.rewrite = Some(Purpose::Cancelled);
        }
        (self.replacement, self.table) = (Some(recipe), None);
    }

    pub fn cancel_replacement(&mut self) {
        self.replacement = None;
        if let Some(purpose @ Purpose::Replace(_)) = &mut self.rewrite {
            *purpose = Purpose::Cancelled;
        }
    }

    /// The table that the last replacement wrote, or a later one that was asked for.
    pub fn table(&self) -> Option<&Arc<Table>> {
        self.table.as_ref()
    }

    /// Drops that table. If `wants_another`, a rewrite will make a newer one.
    pub fn drop_table(&mut self, wants_another: bool) {
        (self.table, self.wants_table) = (None, wants_another);
    }

    #[inline]
    pub(super) fn needs_rewrite(&self) -> bool {
        !self.is_spare_retired
            || self.replacement.is_some()
            || self.wants_table
            || self.full.is_some()
            || self.entry_bytes() > self.table_bytes + 8 * F::SPARE_BYTES
    }

    #[inline]
    fn entry_bytes(&self) -> usize {
        self.log.end.len - HEADER_BYTES - self.table_bytes
    }

    pub fn next_rewrite(&mut self, now: Monotonic) -> Option<Job<F>> {
        let (len, age) = (self.log.file.bytes().len(), now.since(self.rewritten_at));
        let shrinks = age >= TIDY_EVERY && (len > 2 * F::SPARE_BYTES || self.table_bytes > 0);
        let is_urgent = self.needs_rewrite() && (self.full.is_none() || age >= RETRY_AFTER);
        // Slow traffic then never makes a file grow.
        let is_long =
            self.entry_bytes() > self.table_bytes + F::SPARE_BYTES / 2 && age >= SYNC_EVERY;
        if self.broken.is_some() || !(is_urgent || is_long || shrinks) {
            return None;
        }
        let (spare, contents) = (self.spare.take()?, self.contents());
        if !mem::replace(&mut self.is_spare_retired, true) {
            return Some(Job(Work::Retire(contents.live, contents.point, spare, len)));
        }
        self.rewritten_at = now;
        self.rewrite = Some(match &self.replacement {
            Some(recipe) => Purpose::Replace(recipe.clock),
            None => Purpose::Compact(Vec::new()),
        });
        let recipe = self.replacement.take().or_else(|| self.own_recipe());
        let time = (recipe.as_ref()).and_then(|it| Some(it.clock?.at(now).millis()));
        Some(Job(Work::Rewrite(Box::new(Rewrite {
            contents,
            recipe,
            lapsed_through: time.unwrap_or_default().shifted(-(PRUNE_MARGIN.0 as i64)),
            spare,
            shrinks,
        }))))
    }

    fn own_recipe(&self) -> Option<Recipe> {
        Some(Recipe {
            head: self.head.clone()?,
            base: Base::Own,
            shift: 0,
            added: Vec::new(),
            clock: self.meta.clock,
            adopted_from: None,
        })
    }

    /// Returns the file that is now the spare.
    pub(super) fn finish_rewrite(
        &mut self,
        table: Result<Option<Arc<Table>>, String>,
        mut log: Log<F>,
        written: Result<(), String>,
    ) -> F {
        let (mut meta, mut tail) = (self.meta.clone(), Vec::new());
        let (table, is_replacement) = match (self.rewrite.take(), table) {
            (Some(Purpose::Compact(entries)), Ok(table)) => {
                tail = entries;
                (table, false)
            }
            (Some(Purpose::Replace(clock)), Ok(Some(table))) => {
                (meta.group, meta.promise) = (Some(table.head.group), table.head.position.epoch);
                (meta.gap, meta.bound, meta.clock) = (Bound::NONE, Bound::NONE, clock);
                (meta.is_displaced, meta.is_lone_copy, meta.aof_has_all) = (false, false, false);
                meta.has_replicated &= table.head.position.epoch.primary != meta.node;
                (Some(table), true)
            }
            (Some(Purpose::Compact(_)), Err(why)) => {
                self.broken = Some(format!("it cannot be read back: {why}"));
                return log.file;
            }
            // Its next compaction finds out whether the fault was in this node's own file.
            (Some(Purpose::Replace(_)), _) => {
                self.wants_table = true;
                return log.file;
            }
            _ => return log.file,
        };
        if mem::take(&mut self.wants_table) && !is_replacement {
            self.table.clone_from(&table);
        }
        tail.push(postcard::to_allocvec(&Frame::Meta(meta.clone().into())).expect("it has room"));
        let written = written.and_then(|()| tail.iter().try_for_each(|it| log.append(it)));
        if let Err(why) = written.and_then(|()| log.go_live(self.boot)) {
            if is_replacement {
                self.full.get_or_insert((why, Vec::new()));
            }
            return log.file;
        }

        self.appended += 1;
        (self.written, self.full, self.is_spare_retired) = (self.appended, None, false);
        self.table_bytes = table.as_ref().map_or(0, |table| table.locks.len());
        self.bounds.push_back((self.appended, meta.bound));
        self.covering = self.covering.narrower(meta.bound);
        self.meta = meta;
        if is_replacement {
            self.head = table.as_ref().map(|table| table.head.clone());
            self.unbroken_since = self.head.as_ref().map(Moment::after);
            (self.table, self.needed) = (table, self.appended);
            self.awaiting_sync.clear();
        }
        mem::replace(&mut self.log, log).file
    }
}
