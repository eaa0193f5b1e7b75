//! Finding one key's grants, from the newest word on each back to the oldest.

use std::collections::{BTreeMap, BTreeSet};

use memchr::memmem;

use super::archive::{Archive, Folder};
use super::chapter::{Chapter, Moment};
use super::line::{Ending, Line, stored_key};
use super::owner::Owner;
use crate::lock::Lock;
use crate::name::KeyRef;
use crate::syntax::History;
use crate::units::{Token, UnixMs};

/// A move is told within moments of the lock's leaving, so few are ever unmatched.
const MOST_MOVES: usize = 1_024;
const MOST_TOO_EARLY: usize = 100_000;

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
    /// The newest that ended before the range. A deposed primary may have told of a later end.
    too_early: BTreeSet<Token>,
    /// The oldest token of each lock that has moved, and when it left.
    moves: BTreeMap<Token, UnixMs>,
    /// The chain has been read back to here.
    reached: Moment,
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
            too_early: BTreeSet::new(),
            moves: BTreeMap::new(),
            reached: table,
        };
        for holder in lock.active() {
            let deadline = holder.grant.deadline;
            let line = Line::new(name, holder.grant, deadline, &Ending::Lapsed);
            search.add(
                &line,
                || holder.owner.into(),
                (deadline <= now).then_some(Ending::Lapsed),
            );
        }
        chapters.iter().rev().for_each(|it| search.read(it));
        search
    }

    /// Reads the archive, for as long as the story is wanted.
    pub fn read_all(&mut self, archive: &Archive<impl Folder>, is_wanted: impl Fn() -> bool) {
        let mut seen = BTreeSet::new();
        while is_wanted()
            && let Some(chapter) = archive.before(self.reached)
            && seen.insert(chapter.span)
        {
            self.reached = chapter.span.from;
            self.read(&chapter);
        }
        // They lie beyond a gap, or beside the chain.
        let mut others = archive.spans();
        others.retain(|span| !seen.contains(span));
        others.sort_by_key(|span| span.to.time);
        for span in others.into_iter().rev().take_while(|_| is_wanted()) {
            archive.read(span).inspect(|chapter| self.read(chapter));
        }
    }

    pub fn finish(self) -> Story {
        Story {
            since: self.reached.time,
            has_more: self.left_out > Token(0),
            grants: self.grants.into_values().rev().collect(),
        }
    }

    fn read(&mut self, chapter: &Chapter) {
        if memmem::find(&chapter.lines, &self.key).is_none() {
            return;
        }
        let (mut rest, mut of_key) = (&chapter.lines[..], Vec::new());
        while let Ok((line, at_owner)) = postcard::take_from_bytes::<Line>(rest)
            && let Ok((owner, after)) = postcard::take_from_bytes::<Owner>(at_owner)
        {
            if line.key.db == self.db && line.key.bytes == self.key {
                of_key.push((line, owner, chapter.lines.len() - at_owner.len()));
            }
            rest = after;
        }
        for (line, owner, offset) in of_key.iter().rev() {
            match owner.is_empty() {
                true => self.note_move(line),
                false => self.heed(line, || owner.to_bytes(&chapter.lines[..*offset])),
            }
        }
    }

    fn note_move(&mut self, line: &Line<'_>) {
        self.moves.insert(line.token(), line.end());
        if self.moves.len() > MOST_MOVES {
            self.moves.pop_last();
        }
    }

    fn heed(&mut self, line: &Line<'_>, owner: impl FnOnce() -> Vec<u8>) {
        let token = line.token();
        match &*line.ending {
            Ending::Disconnected => {
                let grant = self
                    .grants
                    .get_mut(&token)
                    .filter(|it| it.end == line.end());
                if let Some(grant) = grant.filter(|it| it.ending == Some(Ending::Lapsed)) {
                    grant.ending = Some(Ending::Disconnected);
                }
            }
            Ending::Destroyed if self.has_moved(line) => self.add(line, owner, Some(Ending::Moved)),
            ending => self.add(line, owner, Some(ending.clone())),
        }
    }

    fn has_moved(&self, line: &Line<'_>) -> bool {
        let lock = self.moves.range(..=line.token()).next_back();
        lock.is_some_and(|(_, &left_at)| line.start() <= left_at)
    }

    /// Unless a later word on that grant has been heard.
    fn add(&mut self, line: &Line<'_>, owner: impl FnOnce() -> Vec<u8>, ending: Option<Ending>) {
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
        if token <= self.left_out || token >= before || line.start() > to {
            return;
        }
        if taken_until < from && self.too_early.len() < MOST_TOO_EARLY {
            self.too_early.insert(token);
        }
        if taken_until < from || self.too_early.contains(&token) {
            return;
        }
        self.grants.entry(token).or_insert_with(|| PastGrant {
            owner: owner(),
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
