//! A node's chapters, each in a file, within a limit.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, iter};

use super::chapter::{Chapter, Moment, Span};
use crate::format::FormatError;
use crate::journal::sealed::{seal_as, unseal_as};
use crate::units::UnixMs;

const VERSION: u8 = 1;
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
    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()>;

    fn remove(&self, name: &str);

    /// How many bytes its files may take now, given how many they do.
    fn limit(&self, bytes: u64) -> u64;

    fn now(&self) -> UnixMs;
}

/// Any thread may use it. None waits while another touches a file, so no reader can delay a fold.
pub struct Archive<D> {
    folder: D,
    /// With the room that each takes.
    chapters: Mutex<BTreeMap<Span, u64>>,
}

impl<D: Folder> Archive<D> {
    pub fn open(folder: D) -> Self {
        let files = folder.list().into_iter();
        let files = files.filter_map(|(name, len)| Some((Span::of_file_name(&name)?, blocks(len))));
        let chapters = Mutex::new(files.collect());
        Self { folder, chapters }
    }

    /// For when the limit may have fallen.
    pub fn trim(&self) {
        self.make_room(None);
    }

    /// For a chapter from this node's own journal.
    pub fn add(&self, mut chapter: Chapter) -> io::Result<()> {
        let Span { from, to } = chapter.span;
        let is_small = |span: &Span| self.chapters().get(span) < Some(&SMALL_BYTES);
        let last = self.leading_to(from).filter(|it| it.to == from);
        if let Some(span) = last.filter(is_small)
            && !chapter.span.begins_an_epoch()
            && !to.is_cut()
            && let Some(mut earlier) = self.read(span)
        {
            earlier.span.to = to;
            earlier.lines.append(&mut chapter.lines);
            chapter = earlier;
        }
        self.keep(&chapter).map(drop)
    }

    /// Returns false if it is too old to be kept.
    pub(super) fn keep(&self, chapter: &Chapter) -> io::Result<bool> {
        let (span, bytes) = (chapter.span, seal_as(VERSION, chapter, chapter.lines.len()));
        let size = blocks(bytes.len() as u64);
        if !self.make_room(Some((span, size))) {
            return Ok(false);
        }
        (self.folder.write(&span.file_name(), &bytes)).inspect_err(|_| self.remove(span))?;
        self.chapters().insert(span, size);
        // It was added to, or its fold did not take effect and has been made again.
        let replaced = self.spans().into_iter().filter(|&it| span.replaces(it));
        replaced.for_each(|it| self.remove(it));
        Ok(true)
    }

    /// Where the chain of chapters that leads to this moment starts.
    pub(super) fn reach(&self, moment: Moment) -> Moment {
        let longest = 1 + self.chapters().len();
        let chain = iter::successors(Some(moment), |&it| Some(self.leading_to(it)?.from));
        chain.take(longest).last().unwrap_or(moment)
    }

    /// The next chapter to read, on the way back from this moment.
    pub(super) fn before(&self, moment: Moment) -> Option<Chapter> {
        // A fold may replace the file just as it is to be read.
        (0..2).find_map(|_| self.read(self.leading_to(moment)?))
    }

    pub(super) fn spans(&self) -> Vec<Span> {
        self.chapters().keys().copied().collect()
    }

    /// A file that is gone or damaged is forgotten, so that another node can supply it.
    pub(super) fn read(&self, span: Span) -> Option<Chapter> {
        let bytes = match self.folder.read(&span.file_name()) {
            Err(why) if why.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes.ok()?,
        };
        match unseal_as::<Chapter>(VERSION, &bytes) {
            Ok(chapter) if chapter.span == span => return Some(chapter),
            Err(FormatError::Newer) => {}
            _ => self.remove(span),
        }
        None
    }

    fn chapters(&self) -> MutexGuard<'_, BTreeMap<Span, u64>> {
        self.chapters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The chapter that ends at this moment, or else the last chapter of a fold that passes it. Only from
    /// its end backwards does a fold tell everything.
    fn leading_to(&self, moment: Moment) -> Option<Span> {
        let (chapters, from) = (self.chapters(), Moment::default());
        let ending_from = |to| chapters.range(Span { to, from }..).map(|it| *it.0);
        let ending_at = |to| ending_from(to).next().filter(|it| it.to == to);
        let earlier_in_fold = |it: &Span| ending_at(it.from).filter(|_| it.from.is_cut());
        let passes = |&last: &Span| {
            let mut fold = iter::successors(Some(last), earlier_in_fold).take(chapters.len());
            !last.to.is_cut() && fold.any(|it| it.starts_before(moment))
        };
        let is_of_epoch = |it: &Span| it.to.position.epoch == moment.position.epoch;
        ending_at(moment).or_else(|| ending_from(moment).take_while(is_of_epoch).find(passes))
    }

    /// Removes the oldest chapters until the rest fit beside a new one. Returns false if that is one of them.
    fn make_room(&self, new: Option<(Span, u64)>) -> bool {
        let mut chapters =
            Vec::from_iter(self.chapters().iter().map(|(&span, &size)| (span, size)));
        let mut bytes = chapters.iter().map(|it| it.1).sum();
        let (limit, now) = (self.folder.limit(bytes), self.folder.now());
        bytes += new.map_or(0, |(_, size)| size);
        if bytes > limit {
            chapters.extend(new);
            // A clock that was once ahead has left chapters from the future, which must not stay for ever.
            chapters.sort_by_key(|(it, _)| (u64::MAX - it.to.time.0.abs_diff(now.0), *it));
        }
        let mut is_kept = true;
        for (span, size) in chapters {
            if bytes <= limit {
                break;
            }
            bytes -= size;
            is_kept &= new != Some((span, size));
            self.remove(span);
        }
        is_kept
    }

    fn remove(&self, span: Span) {
        self.chapters().remove(&span);
        self.folder.remove(&span.file_name());
    }
}

fn blocks(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK_BYTES)
}
