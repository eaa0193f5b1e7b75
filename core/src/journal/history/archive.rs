//! A node's chapters, each in a file, within a limit.

use std::collections::BTreeMap;
use std::{io, iter};

use super::chapter::{Chapter, Moment, Span};
use crate::journal::sealed::{seal_large, unseal};
use crate::units::UnixMs;

/// The next chapter is added to a smaller one, so that slow traffic makes few files.
const SMALL_BYTES: u64 = 64 << 10;
/// A file takes a whole number of these.
const BLOCK_BYTES: u64 = 4 << 10;

/// A directory of the history's own. Its files need not outlive a power loss.
pub trait Folder {
    /// Each file's name and length.
    fn list(&self) -> Vec<(String, u64)>;

    fn read(&self, name: &str) -> io::Result<Vec<u8>>;

    /// A failure can leave a part of the file.
    fn write(&mut self, name: &str, bytes: &[u8]) -> io::Result<()>;

    fn remove(&mut self, name: &str);

    /// How many bytes are free on its disk.
    fn room(&self) -> u64;
}

pub struct Archive<D> {
    folder: D,
    /// With the room that each takes.
    chapters: BTreeMap<Span, u64>,
    bytes: u64,
    limit: u64,
    /// When the last chapter from this node's own journal ended.
    latest: UnixMs,
}

impl<D: Folder> Archive<D> {
    pub fn open(folder: D, limit: u64) -> Self {
        let files = folder.list().into_iter();
        let files = files.filter_map(|(name, len)| Some((Span::of_file_name(&name)?, blocks(len))));
        let chapters = BTreeMap::from_iter(files);
        let latest = chapters.keys().map(|span| span.to.time).max();
        let mut archive = Self {
            folder,
            bytes: chapters.values().sum(),
            chapters,
            limit,
            latest: latest.unwrap_or_default(),
        };
        archive.set_limit(limit);
        archive
    }

    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
        self.trim_to(limit);
    }

    /// For a chapter from this node's own journal.
    pub fn add(&mut self, mut chapter: Chapter) -> io::Result<()> {
        let Span { from, to } = chapter.span;
        self.latest = to.time;
        let is_small = |span: &Span| span.to == from && self.chapters[span] < SMALL_BYTES;
        let small = self.leading_to(from).filter(is_small);
        if let Some(span) = small.filter(|_| !chapter.span.begins_an_epoch())
            && let Some(mut earlier) = self.read(span)?
        {
            earlier.span.to = to;
            earlier.lines.append(&mut chapter.lines);
            chapter = earlier;
        }
        self.keep(&chapter).map(drop)
    }

    /// Returns false if it is too old to be kept.
    pub(super) fn keep(&mut self, chapter: &Chapter) -> io::Result<bool> {
        let (span, bytes) = (chapter.span, seal_large(chapter, chapter.lines.len()));
        // The journal must not run out of room for the history's sake.
        let limit = (self.bytes.saturating_add(self.folder.room()) / 2).min(self.limit);
        let size = blocks(bytes.len() as u64);
        self.bytes += size;
        self.bytes -= self.chapters.insert(span, size).unwrap_or(0);
        self.trim_to(limit);
        if !self.chapters.contains_key(&span) {
            return Ok(false);
        }
        (self.folder.write(&span.file_name(), &bytes)).inspect_err(|_| self.remove(span))?;
        // It was added to, or its fold did not take effect and has been made again.
        let is_part = |other: &&Span| other.from == span.from && span.leads_to(other.to);
        let earlier = self.chapters.range(..span).map(|(other, _)| other);
        for part in Vec::from_iter(earlier.filter(is_part).copied()) {
            self.remove(part);
        }
        Ok(true)
    }

    /// Where the chain of chapters that leads to this moment starts.
    pub(super) fn reach(&self, moment: Moment) -> Moment {
        let chain = iter::successors(Some(moment), |&it| Some(self.leading_to(it)?.from));
        chain.take(1 + self.chapters.len()).last().unwrap_or(moment)
    }

    /// The chapter that tells what came just before this moment.
    pub(super) fn before(&mut self, moment: Moment) -> io::Result<Option<Chapter>> {
        while let Some(span) = self.leading_to(moment) {
            if let Some(chapter) = self.read(span)? {
                return Ok(Some(chapter));
            }
        }
        Ok(None)
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = Span> {
        self.chapters.keys().copied()
    }

    /// `None` if its file is gone or damaged. It is then forgotten, so that another node can supply it.
    pub(super) fn read(&mut self, span: Span) -> io::Result<Option<Chapter>> {
        let bytes = match self.folder.read(&span.file_name()) {
            Err(why) if why.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let chapter = unseal(&bytes).ok().filter(|it: &Chapter| it.span == span);
        if chapter.is_none() {
            self.remove(span);
        }
        Ok(chapter)
    }

    fn leading_to(&self, moment: Moment) -> Option<Span> {
        let (to, from) = (moment, Moment::default());
        let later = self.chapters.range(Span { to, from }..).map(|it| *it.0);
        let mut of_epoch = later.take_while(|it| it.to.position.epoch == moment.position.epoch);
        of_epoch.find(|span| span.leads_to(moment))
    }

    fn trim_to(&mut self, limit: u64) {
        if self.bytes <= limit {
            return;
        }
        // A clock that was once ahead has left chapters from the future, which must not stay for ever.
        let mut spans = Vec::from_iter(self.spans());
        spans.sort_by_key(|span| u64::MAX - span.to.time.0.abs_diff(self.latest.0));
        for span in spans {
            if self.bytes <= limit {
                break;
            }
            self.remove(span);
        }
    }

    fn remove(&mut self, span: Span) {
        self.bytes -= self.chapters.remove(&span).unwrap_or(0);
        self.folder.remove(&span.file_name());
    }
}

fn blocks(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}
