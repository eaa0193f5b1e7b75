//! Finding one key's grants, from the newest word on each back to the oldest.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use memchr::memmem;

use super::archive::{Archive, Folder};
use super::chapter::{Chapter, Moment, Span};
use super::line::{Ending, Line, stored_key};
use crate::journal::frame::decode_all;
use crate::lock::Lock;
use crate::name::KeyRef;
use crate::syntax::History;
use crate::units::{Token, UnixMs};

/// A move is told within moments of the lock's leaving, so few are ever unmatched.
const MOST_MOVES: usize = 1_024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastGrant {
    pub owner: Vec<u8>,
    pub token: Token,
    pub limit: u32,
    pub start: UnixMs,
    /// Its deadline, while it is held.
    pub end: UnixMs,
    /// `None` while it is held.
    pub ending: Option<Ending>,
}

#[derive(Debug)]
pub struct Story {
    /// No grant that ended after this is missing.
    pub since: UnixMs,
    /// Older ones match too.
    pub has_more: bool,
    /// Newest first.
    pub grants: Vec<PastGrant>,
}

pub struct Search {
    db: i32,
    key: Vec<u8>,
    request: History,
    grants: BTreeMap<Token, PastGrant>,
    /// The newest that there was no room for.
    left_out: Token,
    /// The oldest token of each lock that has moved, and when it left.
    moves: BTreeMap<Token, UnixMs>,
    /// The chain has been read back to here.
    reached: Moment,
    seen: BTreeSet<Span>,
    /// Once the chain has ended, the chapters beyond the gap or beside the chain, oldest first.
    others: Option<Vec<Span>>,
}

impl Search {
    /// With what a fold of the journal has left at the key, and the chapters of that fold, oldest first.
    pub(in crate::journal) fn new(
        (name, request): (KeyRef<'_>, History),
        (lock, now): (&Lock, UnixMs),
        chapters: &[Chapter],
        table: Moment,
    ) -> Self {
        let mut search = Self {
            db: name.db,
            key: stored_key(name.bytes).into(),
            request,
            grants: BTreeMap::new(),
            left_out: Token(0),
            moves: BTreeMap::new(),
            reached: table,
            seen: BTreeSet::new(),
            others: None,
        };
        for holder in lock.active() {
            let deadline = holder.grant.deadline;
            let line = Line::new(name, holder, deadline, &Ending::Lapsed);
            search.add(&line, (deadline <= now).then_some(Ending::Lapsed));
        }
        chapters.iter().rev().for_each(|it| search.read(it));
        search
    }

    /// Reads one more chapter, so that the archive can change in between. Returns false after the last.
    pub fn step(&mut self, archive: &mut Archive<impl Folder>) -> io::Result<bool> {
        let chapter = match &mut self.others {
            Some(others) => match others.pop() {
                Some(span) => archive.read(span)?,
                None => return Ok(false),
            },
            None => self.follow_chain(archive)?,
        };
        chapter.inspect(|it| self.read(it));
        Ok(true)
    }

    pub fn finish(self) -> Story {
        Story {
            since: self.reached.time,
            has_more: self.left_out > Token(0),
            grants: self.grants.into_values().rev().collect(),
        }
    }

    fn follow_chain(&mut self, archive: &mut Archive<impl Folder>) -> io::Result<Option<Chapter>> {
        let chapter = archive.before(self.reached)?;
        let chapter = chapter.filter(|it| self.seen.insert(it.span));
        match &chapter {
            Some(chapter) => self.reached = chapter.span.from,
            None => {
                let mut others =
                    Vec::from_iter(archive.spans().filter(|it| !self.seen.contains(it)));
                others.sort_by_key(|span| span.to.time);
                self.others = Some(others);
            }
        }
        Ok(chapter)
    }

    fn read(&mut self, chapter: &Chapter) {
        if memmem::find(&chapter.lines, &self.key).is_none() {
            return;
        }
        let lines = decode_all::<Line>(&chapter.lines).filter_map(|it| Some(it.ok()?.0));
        let is_of_key = |line: &Line| line.key.db == self.db && line.key.bytes == self.key;
        for line in Vec::from_iter(lines.filter(is_of_key)).iter().rev() {
            self.heed(line);
        }
    }

    fn heed(&mut self, line: &Line<'_>) {
        let token = line.token();
        match &*line.ending {
            _ if line.owner.is_empty() => {
                self.moves.insert(token, line.end());
                if self.moves.len() > MOST_MOVES {
                    self.moves.pop_last();
                }
            }
            Ending::Disconnected => {
                let grant = self
                    .grants
                    .get_mut(&token)
                    .filter(|it| it.end == line.end());
                if let Some(grant) = grant.filter(|it| it.ending == Some(Ending::Lapsed)) {
                    grant.ending = Some(Ending::Disconnected);
                }
            }
            Ending::Destroyed if self.has_moved(line) => self.add(line, Some(Ending::Moved)),
            ending => self.add(line, Some(ending.clone())),
        }
    }

    fn has_moved(&self, line: &Line<'_>) -> bool {
        let lock = self.moves.range(..=line.token()).next_back();
        lock.is_some_and(|(_, &left_at)| line.start() <= left_at)
    }

    /// Unless a later word on that grant has been heard.
    fn add(&mut self, line: &Line<'_>, ending: Option<Ending>) {
        let (
            History {
                from,
                to,
                before,
                count,
            },
            token,
        ) = (self.request, line.token());
        let taken_until = match ending {
            Some(Ending::KeptUntil(until)) => until,
            _ => line.end(),
        };
        if token <= self.left_out || token >= before || line.start() > to || taken_until < from {
            return;
        }
        self.grants.entry(token).or_insert_with(|| PastGrant {
            owner: line.owner.into(),
            token,
            limit: line.limit,
            start: line.start(),
            end: line.end(),
            ending,
        });
        if self.grants.len() > count
            && let Some((oldest, _)) = self.grants.pop_first()
        {
            self.left_out = oldest;
        }
    }
}
