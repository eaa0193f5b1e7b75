//! One file of a journal: a header of six words, and then frames with chained checksums.

use std::iter;
use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A file whose bytes are mapped. Each error is the system's reason.
pub trait File: Send {
    type Handle: Handle;

    /// How much room the file is given beyond what it needs.
    const SPARE_BYTES: usize = 1 << 20;

    fn bytes(&self) -> &[u8];

    /// Overwrites bytes with these parts, which then outlive the process. On a full disk, only some may be written.
    fn write<const N: usize>(&mut self, start: usize, parts: [&[u8]; N]) -> Result<(), String>;

    /// New bytes are zero.
    fn resize(&mut self, len: usize) -> Result<(), String>;

    fn handle(&self) -> Self::Handle;
}

/// For slow work on a file that is being appended to meanwhile.
pub trait Handle: Send {
    fn sync(&self) -> Result<(), String>;

    /// Nothing writes to these bytes.
    fn read<T>(&self, range: Range<usize>, look: impl FnOnce(&[u8]) -> T) -> Result<T, String>;
}

pub(super) const MAGIC: &[u8; 7] = b"HOLDFST";
pub(super) const VERSION: u8 = 1;
pub(super) const LIVE: u64 = u64::from_le_bytes(*b"live    ");
pub(super) const RETIRED: u64 = u64::from_le_bytes(*b"retired ");
pub(super) const HEADER_BYTES: usize = 48;

const LENGTH_BYTES: usize = 6;
const CHECKSUM_BYTES: usize = 4;

/// Each is written with one store, so kill -9 cannot tear it.
#[derive(Clone, Copy)]
pub(super) enum Word {
    Magic,
    /// `LIVE`, `RETIRED`, or zero in a file that has never been either.
    State,
    /// Of two live files, the one with the higher generation counts. It also seeds the checksums.
    Generation,
    Boot,
    Written,
    /// A power loss cannot explain a bad frame before this.
    Synced,
}

impl Word {
    /// Zero if the file is too short.
    pub fn get(self, bytes: &[u8]) -> u64 {
        let word = bytes.as_chunks().0.get(self as usize);
        word.copied().map_or(0, u64::from_le_bytes)
    }

    #[inline]
    pub fn set(self, file: &mut impl File, value: u64) -> Result<(), String> {
        // What the word speaks of is there before it is.
        fence(Ordering::Release);
        file.write(self as usize * size_of::<u64>(), [&value.to_le_bytes()])
    }
}

/// The file needs a header's room.
pub(super) fn set_state(file: &mut impl File, state: u64) -> Result<(), String> {
    let mut magic = [VERSION; 8];
    magic[..MAGIC.len()].copy_from_slice(MAGIC);
    Word::Magic.set(file, u64::from_le_bytes(magic))?;
    Word::State.set(file, state)
}

/// Where some frames end.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub len: usize,
    /// The last frame's whole checksum, which seeds the next.
    chain: u64,
}

impl End {
    pub fn of_header(generation: u64) -> Self {
        Self {
            len: HEADER_BYTES,
            chain: generation,
        }
    }

    /// Each frame's body, up to the first that is torn or was never written. `rest` starts here.
    pub fn read_on<'a>(&mut self, mut rest: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        iter::from_fn(move || {
            let mut length = [0; 8];
            length[..LENGTH_BYTES].copy_from_slice(rest.get(..LENGTH_BYTES)?);
            let length = Some(u64::from_le_bytes(length) as usize).filter(|&it| it > 0)?;
            let (frame, after) = rest.split_at_checked(LENGTH_BYTES + length)?;
            let chain = xxh3_64_with_seed(&frame[LENGTH_BYTES..], self.chain);
            rest = after.strip_prefix(&chain.to_le_bytes()[..CHECKSUM_BYTES])?;
            (self.len, self.chain) = (self.len + frame.len() + CHECKSUM_BYTES, chain);
            Some(&frame[LENGTH_BYTES..])
        })
    }
}

/// A file that is being appended to.
pub(super) struct Log<F> {
    pub file: F,
    pub generation: u64,
    pub end: End,
}

impl<F: File> Log<F> {
    /// Nothing that is appended counts until it [goes live](Self::go_live).
    pub fn over(file: F, generation: u64) -> Self {
        Self {
            file,
            generation,
            end: End::of_header(generation),
        }
    }

    #[inline]
    pub fn append(&mut self, body: &[u8]) -> Result<(), String> {
        let len = self.end.len + LENGTH_BYTES + body.len() + CHECKSUM_BYTES;
        if len > self.file.bytes().len() {
            self.file.resize(len + F::SPARE_BYTES)?;
        }
        let chain = xxh3_64_with_seed(body, self.end.chain);
        let length = &(body.len() as u64).to_le_bytes()[..LENGTH_BYTES];
        let checksum = &chain.to_le_bytes()[..CHECKSUM_BYTES];
        self.file.write(self.end.len, [length, body, checksum])?;
        Word::Written.set(&mut self.file, len as u64)?;
        self.end = End { len, chain };
        Ok(())
    }

    /// It is not synced yet. If a power loss takes any of it, the other file is still live, and counts.
    pub fn go_live(&mut self, boot: u64) -> Result<(), String> {
        Word::Generation.set(&mut self.file, self.generation)?;
        Word::Boot.set(&mut self.file, boot)?;
        Word::Synced.set(&mut self.file, self.end.len as u64)?;
        set_state(&mut self.file, LIVE)
    }
}
