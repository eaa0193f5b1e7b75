//! Appending to a journal, and knowing how much of it can be relied on.

mod rewriting;

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::contents::{Contents, Point};
use super::file::{File, Log, Word};
use super::frame::{Bound, Frame, Head, Meta, encode_onto};
use super::history::Moment;
use super::jobs::{Done, Job, Outcome, Recipe, Work};
use super::opening::{self, Machine, Unusable};
use super::reach::Reach;
use super::table::Table;
use crate::rule::Rule;
use crate::units::{ClockLead, Millis, Monotonic, Token, UnixMs};

const SYNC_EVERY: Millis = Millis(1_000);
/// How far the bound runs past the longest lease. A sync must take less, less `SYNC_EVERY`.
const BOUND_MARGIN: Millis = Millis(5_000);
/// A lapsed holder stays for this long, which is more than the primary's clock can be off unnoticed.
const PRUNE_MARGIN: Millis = Millis(1_000);
/// Large files are rewritten this often even when they are idle, since their locks expire unrecorded.
const TIDY_EVERY: Millis = Millis(300_000);
const RETRY_AFTER: Millis = Millis(100);

/// A count of frames.
pub(crate) type Mark = u64;

/// What a rewrite that is under way is for.
enum Purpose {
    /// These entries have been appended since it began.
    Compact(Vec<Vec<u8>>),
    Replace(Option<ClockLead>),
    Cancelled,
}

pub(crate) struct Journal<F> {
    /// Whoever changes it calls [`Self::save_meta`].
    pub meta: Meta,
    /// With every entry applied.
    head: Option<Head>,
    boot: u64,
    log: Log<F>,
    table_bytes: usize,
    /// It has had every entry since then.
    pub unbroken_since: Option<Moment>,
    /// `None` while a job has it.
    spare: Option<F>,
    is_spare_retired: bool,
    encoded: Vec<u8>,

    appended: Mark,
    /// Less than `appended` only while the file is full.
    written: Mark,
    synced: Mark,
    /// Somebody waits until this is synced.
    needed: Mark,
    /// The entries that cannot be relied on before they are synced, with their sequence numbers.
    awaiting_sync: VecDeque<(Mark, u64)>,
    /// The last synced bound, and each later one. A power loss can leave any of them.
    bounds: VecDeque<(Mark, Bound)>,
    /// The narrowest of those.
    covering: Bound,
    reach: Reach,
    next_sync: Monotonic,

    /// Why the live file has no room, and the entries that wait for a rewrite meanwhile.
    full: Option<(String, Vec<Vec<u8>>)>,
    /// Why nothing can be relied on any more. After a failed sync, the next may succeed and still lose data.
    broken: Option<String>,

    replacement: Option<Recipe>,
    rewrite: Option<Purpose>,
    rewritten_at: Monotonic,
    wants_table: bool,
    table: Option<Arc<Table>>,
}

impl<F: File> Journal<F> {
    /// Also returns whether the files are a copy. The caller must then [save](Self::save_meta) its verdict.
    pub fn open(
        mut files: [F; 2],
        machine: Machine,
        now: Monotonic,
    ) -> Result<(Self, bool), Unusable> {
        let found = opening::find(&files, machine)?;
        for file in &mut files {
            if file.bytes().len() < F::SPARE_BYTES {
                file.resize(F::SPARE_BYTES).map_err(Unusable::Unwritable)?;
            }
        }
        files.swap(0, found.as_ref().map_or(0, |found| found.index));
        let [live, spare] = files;
        let mut journal = Self::over(Log::over(live, 1), spare, machine, now);
        let Some(found) = found else {
            journal.write_meta();
            if let Some((why, _)) = journal.full {
                return Err(Unusable::Unwritable(why));
            }
            (journal.log.go_live(machine.boot)).map_err(Unusable::Unwritable)?;
            return Ok((journal, false));
        };
        (journal.log.generation, journal.log.end) = (found.generation, found.end);
        (journal.head, journal.table_bytes) = (found.head, found.table_bytes);
        journal.unbroken_since = found.table;
        let (meta, is_copy) = (&mut journal.meta, found.meta.files != machine.files);
        *meta = found.meta;
        if !Rule::RecordGaps.holds() {
            meta.gap = Bound::NONE;
        }
        if !found.is_whole {
            (meta.gap, meta.clock) = (meta.gap.wider(meta.bound), None);
        }
        meta.bound = Bound::NONE;
        journal.write_meta();
        if journal.full.is_none() {
            // If this fails, the next start only takes more care.
            _ = Word::Boot.set(&mut journal.log.file, machine.boot);
        }
        journal.meta.files = machine.files;
        Ok((journal, is_copy))
    }

    fn over(log: Log<F>, spare: F, machine: Machine, now: Monotonic) -> Self {
        Self {
            meta: Meta {
                files: machine.files,
                ..Meta::default()
            },
            head: None,
            boot: machine.boot,
            log,
            table_bytes: 0,
            unbroken_since: None,
            spare: Some(spare),
            is_spare_retired: false,
            encoded: Vec::new(),
            appended: 0,
            written: 0,
            synced: 0,
            needed: 0,
            awaiting_sync: VecDeque::new(),
            bounds: [(0, Bound::NONE)].into(),
            covering: Bound::NONE,
            reach: Reach::default(),
            next_sync: now,
            full: None,
            broken: None,
            replacement: None,
            rewrite: None,
            rewritten_at: now,
            wants_table: false,
            table: None,
        }
    }

    /// `None` unless the node has a table of its own group.
    #[inline]
    pub fn head(&self) -> Option<&Head> {
        (self.head.as_ref()).filter(|head| Some(head.group) == self.meta.group)
    }

    /// It is kept from group to group.
    pub fn floor(&self) -> Token {
        let floor = self.head.as_ref().map(|head| head.floor);
        floor.unwrap_or_default()
    }

    pub fn file_bytes(&self) -> usize {
        let live = self.log.file.bytes().len();
        live + self.spare.as_ref().map_or(live, |it| it.bytes().len())
    }

    /// Why entries cannot be stored now.
    #[inline]
    pub fn trouble(&self) -> Option<&str> {
        let full = self.full.as_ref().map(|(why, _)| why);
        self.broken.as_ref().or(full).map(String::as_str)
    }

    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// Whether all that the node holds can be relied on, and is to stay.
    pub fn is_settled(&self) -> bool {
        let is_replacing = matches!(self.rewrite, Some(Purpose::Replace(_)));
        self.has_synced(self.needed) && self.replacement.is_none() && !is_replacing
    }

    pub fn needed(&self) -> Mark {
        self.needed
    }

    pub fn has_synced(&self, mark: Mark) -> bool {
        self.synced >= mark && self.broken.is_none()
    }

    /// The entries up to this one are synced, or within a synced bound.
    #[inline]
    pub fn safe_seq(&self) -> u64 {
        match (self.awaiting_sync.front(), &self.head) {
            (Some(&(_, seq)), _) => seq - 1,
            (None, head) => head.as_ref().map_or(0, |head| head.position.seq),
        }
    }

    /// It is not [settled](Self::is_settled) until that is synced.
    pub fn save_meta(&mut self) {
        self.write_meta();
        self.needed = self.appended;
    }

    /// Leaves it to the next sync.
    pub fn write_meta(&mut self) {
        self.write(&Frame::Meta(self.meta.clone().into()));
        self.bounds.push_back((self.appended, self.meta.bound));
        self.covering = self.covering.narrower(self.meta.bound);
    }

    /// The node must have a table. Returns the entry's bytes.
    #[inline]
    pub fn append(&mut self, entry: &Frame<'_>, now: Monotonic) -> &[u8] {
        let head = self.head.as_mut().expect("it has a table");
        head.advance(entry);
        let seq = head.position.seq;
        let is_covered = match entry {
            Frame::Records { reach, .. } => self.cover(*reach, now),
            _ => !Rule::SyncLists.holds(),
        };
        self.write(entry);
        if !is_covered || self.trouble().is_some() {
            self.needed = self.appended;
            self.awaiting_sync.push_back((self.appended, seq));
        }
        if let Some((_, overflow)) = &mut self.full {
            overflow.push(self.encoded.clone());
        }
        if let Some(Purpose::Compact(tail)) = &mut self.rewrite {
            tail.push(self.encoded.clone());
        }
        &self.encoded
    }

    /// Whether the bound covers an entry. If not, it may be widened for those that follow.
    #[inline]
    fn cover(&mut self, reach: Bound, now: Monotonic) -> bool {
        if let Some(clock) = self.meta.clock.filter(|_| reach.deadline > UnixMs(0)) {
            (self.reach).note(reach.deadline.since(clock.at(now).millis()), now);
        }
        if !self.meta.bound.covers(reach) {
            self.move_bound(now);
        }
        self.covering.covers(reach) || !Rule::SyncBeyondBound.holds()
    }

    #[inline(never)]
    fn move_bound(&mut self, now: Monotonic) {
        let bound = match (self.reach.longest(now), self.meta.clock) {
            (Millis(0), _) | (_, None) => Bound::NONE,
            (lease, Some(clock)) => {
                let token = self.floor().0.max(clock.at(now).0) + BOUND_MARGIN.0 * 1000;
                Bound {
                    deadline: (clock.at(now).millis() + lease + BOUND_MARGIN).min(UnixMs::MAX),
                    token: Token(token).min(Token::MAX),
                }
            }
        };
        if mem::replace(&mut self.meta.bound, bound) != bound {
            self.write_meta();
        }
    }

    #[inline]
    fn write(&mut self, frame: &Frame<'_>) {
        self.encoded.clear();
        self.encoded.shrink_to(F::SPARE_BYTES / 16);
        encode_onto(&mut self.encoded, frame);
        self.appended += 1;
        if self.full.is_none() {
            match self.log.append(&self.encoded) {
                Ok(()) => self.written = self.appended,
                Err(why) => self.full = Some((why, Vec::new())),
            }
        }
    }

    /// Nothing may be appended afterwards. With no bound, a reboot leaves no gap.
    pub fn close(&mut self) {
        self.cancel_replacement();
        (self.reach, self.meta.bound) = (Reach::default(), Bound::NONE);
        self.save_meta();
    }

    /// Whether [`next_sync`](Self::next_sync) or [`next_rewrite`](Self::next_rewrite) has a job that
    /// should not wait for the next second.
    #[inline]
    pub fn has_urgent_job(&self) -> bool {
        self.needed.min(self.written) > self.synced || self.spare.is_some() && self.needs_rewrite()
    }

    fn point(&self) -> Point {
        Point {
            frames: self.written,
            generation: self.log.generation,
            len: self.log.end.len,
        }
    }

    pub fn contents(&self) -> Contents<F> {
        Contents {
            live: self.log.file.handle(),
            point: self.point(),
            overflow: self.full.iter().flat_map(|it| &it.1).cloned().collect(),
        }
    }

    /// Syncs may run beside each other, and beside a rewrite.
    pub fn next_sync(&mut self, now: Monotonic) -> Option<Job<F>> {
        let is_due = now >= self.next_sync;
        if is_due {
            self.next_sync = now + SYNC_EVERY;
            self.move_bound(now);
        }
        let wanted = if is_due { self.written } else { self.needed };
        (wanted.min(self.written) > self.synced && self.broken.is_none())
            .then(|| Job(Work::Sync(self.log.file.handle(), self.point())))
    }

    pub fn finish(&mut self, Done(outcome): Done<F>) {
        match outcome {
            Outcome::Synced(point, spare) => {
                self.spare = self.spare.take().or(spare);
                match point {
                    Ok(point) => self.note_sync(point),
                    Err(why) => self.broken = Some(format!("a sync failed: {why}")),
                }
            }
            Outcome::Rewritten {
                table,
                log,
                written,
            } => self.spare = Some(self.finish_rewrite(table, log, written)),
        }
    }

    fn note_sync(&mut self, point: Point) {
        if point.frames <= self.synced || self.broken.is_some() {
            return;
        }
        self.synced = point.frames;
        if point.generation == self.log.generation {
            // If this fails, the older value is still true.
            _ = Word::Synced.set(&mut self.log.file, point.len as u64);
        }
        self.awaiting_sync.retain(|&(mark, _)| mark > point.frames);
        while self.bounds.get(1).is_some_and(|it| it.0 <= point.frames) {
            self.bounds.pop_front();
        }
        let bounds = self.bounds.iter().map(|&(_, bound)| bound);
        self.covering = bounds.reduce(Bound::narrower).unwrap_or_default();
    }
}
