//! Writing down the grants that end while a journal is folded.

use std::mem;

use super::chapter::{Chapter, Moment, Span};
use super::line::{Ending, Line, stored_key};
use super::owner::Labels;
use crate::change::Change;
use crate::journal::file::File;
use crate::journal::frame::encode_onto;
use crate::lock::{Grant, Holder, Lock};
use crate::name::KeyRef;
use crate::units::{Millis, Token, UnixMs};

const LONGEST_LINE: usize = 4 << 10;

/// On Redis 7.0, a turn that began before a deadline can find the key expired, and grant it anew.
const SLOW_TURN: Millis = Millis(100);

/// Takes each chapter as it is finished.
pub type Store<'s> = &'s mut dyn FnMut(Chapter);

pub(in crate::journal) struct Recorder<'s> {
    from: Moment,
    /// The entry that is being told.
    at: Moment,
    lines: Vec<u8>,
    labels: Labels,
    chapter_bytes: usize,
    store: Store<'s>,
}

impl<'s> Recorder<'s> {
    pub fn new<F: File>(store: Store<'s>) -> Self {
        let nothing_to_tell = Moment {
            part: Moment::ALL_PARTS,
            ..Moment::default()
        };
        Self {
            from: nothing_to_tell,
            at: nothing_to_tell,
            lines: Vec::new(),
            labels: Labels::NONE,
            // No server can be set to refuse an argument this long.
            chapter_bytes: F::SPARE_BYTES / 4,
            store,
        }
    }

    /// Ends the chapter, and starts one that goes on from `from` to what happened `at`.
    pub fn begin_chapter(&mut self, from: Moment, at: Moment) {
        self.end_chapter();
        (self.from, self.at) = (from, at);
    }

    /// An entry that changes no lock has no time.
    #[inline]
    pub fn begin_entry(&mut self, time: Option<UnixMs>) {
        self.at.position.seq = self.at.position.seq.saturating_add(1);
        (self.at.part, self.at.time) = (0, time.unwrap_or(self.at.time));
    }

    pub fn end_chapter(&mut self) {
        if self.at.part != Moment::ALL_PARTS {
            self.at.part = Moment::ALL_PARTS;
            self.store_chapter();
        }
    }

    /// `new` is what has become of the holder's grant. If it is gone before its deadline, `why` says why,
    /// and is `Lapsed` if it was simply found gone.
    #[inline]
    pub fn note(&mut self, name: KeyRef<'_>, old: Holder<'_>, new: Option<Grant>, why: &Ending) {
        let (now, deadline) = (self.at.time, old.grant.deadline);
        let (end, ending) = match new {
            None if deadline <= now || *why == Ending::Lapsed && deadline <= now + SLOW_TURN => {
                (deadline, &Ending::Lapsed)
            }
            None if *why == Ending::Lapsed => (now, &Ending::Destroyed),
            None => (now, why),
            Some(_) if old.grant.is_remainder() => return,
            Some(new) if new.is_remainder() => (now, &Ending::KeptUntil(new.deadline)),
            Some(new) if new.deadline < deadline => (new.deadline, &Ending::Disconnected),
            Some(_) => return,
        };
        // A minimum hold's own end was told with its release.
        if !old.grant.is_remainder() || *ending != Ending::Lapsed {
            let (db, bytes) = (name.db, &stored_key(name.bytes));
            self.add(
                &Line::new(KeyRef { db, bytes }, old.grant, end, ending),
                old.owner,
            );
        }
    }

    /// Before the change is applied. It looks only at the holders that the change touches.
    pub fn note_change(&mut self, name: KeyRef<'_>, lock: &Lock, change: &Change, why: &Ending) {
        let new = change.holder().map(|holder| holder.grant);
        let note = |old| self.note(name, old, new, why);
        match *change {
            Change::Update(new) | Change::ReleaseAfter(new) => {
                lock.holder_of(new.grant.token).into_iter().for_each(note)
            }
            Change::Release {
                owner,
                holds_left: 0,
            } => (lock.grant_of(owner).into_iter())
                .map(|grant| Holder { owner, grant })
                .for_each(note),
            Change::Break { owner } => lock.all_of(owner).for_each(note),
            Change::BreakToken(token) => lock.holder_of(token).into_iter().for_each(note),
            Change::BreakAll => lock.holders().for_each(note),
            Change::Lapse { through } => lock.lapsed(through).for_each(note),
            Change::Grant(_) | Change::Downgrade(_) | Change::Release { .. } => {}
        }
    }

    /// For a lock that is left after the last entry. The journal has no record of most lapses.
    pub fn note_lapses(&mut self, name: KeyRef<'_>, lock: &Lock) {
        // With no entry, the last chapter has told them.
        if self.at.part != Moment::ALL_PARTS {
            let lapsed = lock.lapsed(self.at.time);
            lapsed.for_each(|old| self.note(name, old, None, &Ending::Lapsed));
        }
    }

    pub fn note_move(&mut self, name: KeyRef<'_>, oldest: Token, left_at: UnixMs) {
        let (db, bytes) = (name.db, &stored_key(name.bytes));
        self.add(&Line::of_move(KeyRef { db, bytes }, oldest, left_at), &[]);
    }

    #[inline]
    fn add(&mut self, line: &Line<'_>, owner: &[u8]) {
        if self.lines.is_empty() {
            // Growing it would touch twice as much fresh memory, which costs more than the lines do.
            self.lines.reserve(self.chapter_bytes + LONGEST_LINE);
        }
        encode_onto(&mut self.lines, line);
        self.labels.write(&mut self.lines, owner);
        if self.lines.len() >= self.chapter_bytes {
            self.at = self.at.cut_after(self.from, &self.lines);
            self.store_chapter();
        }
    }

    #[cold]
    fn store_chapter(&mut self) {
        let (from, to) = (mem::replace(&mut self.from, self.at), self.at);
        (self.store)(Chapter {
            span: Span { to, from },
            lines: mem::take(&mut self.lines),
        });
    }
}
