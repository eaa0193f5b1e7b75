//! Reading a live journal back on another thread: to fold it, or to see what it says of one key.

use super::file::{End, File, HEADER_BYTES, Handle};
use super::frame::Frame;
use super::history::{Moment, Recorder, Search};
use super::table::Fold;
use crate::format::FormatError;
use crate::name::KeyRef;
use crate::syntax::History;
use crate::units::UnixMs;

/// How far a sync, or a reading, reaches.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub frames: u64,
    pub generation: u64,
    pub len: usize,
}

/// All that a journal held at one time. It must be read before another rewrite's job runs, which may
/// reuse the file.
pub struct Contents<F: File> {
    pub(super) live: F::Handle,
    pub(super) point: Point,
    /// Entries that the live file had no room for.
    pub(super) overflow: Vec<Vec<u8>>,
}

impl<F: File> Contents<F> {
    /// Applies every frame to a new fold, which tells the recorder. Gives that to `finish`, with the
    /// moment of the table that it started from.
    pub(super) fn fold<T>(
        &self,
        recorder: Option<Recorder<'_>>,
        only_key: Option<&[u8]>,
        finish: impl FnOnce(Fold<'_, '_>, Moment) -> Result<T, FormatError>,
    ) -> Result<T, String> {
        let folded = self.live.read(HEADER_BYTES..self.point.len, |bytes| {
            let (mut fold, mut table) = (Fold::new(recorder, only_key), Moment::default());
            let mut end = End::of_header(self.point.generation);
            let overflow = self.overflow.iter().map(Vec::as_slice);
            for frame in end.read_on(bytes).chain(overflow) {
                match postcard::from_bytes(frame).or(Err(FormatError::Malformed))? {
                    Frame::Table { head, locks } => {
                        table = Moment::after(&head);
                        fold.tell(|recorder| recorder.begin_chapter(table, table));
                        fold.apply(locks)?;
                    }
                    Frame::Records { time, records, .. } => {
                        fold.tell(|recorder| recorder.begin_entry(Some(time)));
                        fold.apply(records)?;
                    }
                    Frame::Lists(_) => fold.tell(|recorder| recorder.begin_entry(None)),
                    Frame::Meta(_) => {}
                }
            }
            match end.len == self.point.len {
                true => finish(fold, table),
                false => Err(FormatError::Checksum),
            }
        });
        folded?.map_err(|why| why.to_string())
    }

    /// Begins a search with what has not reached the archive yet.
    pub fn search(
        &self,
        name: KeyRef<'_>,
        request: History,
        now: UnixMs,
    ) -> Result<Search, String> {
        let mut chapters = Vec::new();
        let mut store = |chapter| chapters.push(chapter);
        let recorder = Some(Recorder::new::<F>(&mut store));
        let (lock, table) = self.fold(recorder, Some(name.bytes), |mut fold, table| {
            fold.tell(Recorder::end_chapter);
            Ok((fold.take_lock(name)?, table))
        })?;
        Ok(Search::new((name, request), (&lock, now), &chapters, table))
    }
}
