//! Files as memory.
//!
//! A mapping is sound only while no other process writes to its file or shortens it. The files here are
//! the module's own, and it holds a lock on them.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::{MmapMut, MmapOptions, RemapOptions};

/// All of a file. What is written to it is in the file at once, and outlives the process.
pub struct Mapping(MmapMut);

impl Mapping {
    pub fn of(file: &File) -> io::Result<Self> {
        // SAFETY: see the note at the top.
        unsafe { MmapMut::map_mut(file) }.map(Self)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }

    /// Panics if the file is shorter than that.
    pub fn resize(&mut self, file: &File, len: usize) -> io::Result<()> {
        assert!(len as u64 <= file.metadata()?.len());
        // SAFETY: the file has these bytes, and nothing borrows the old ones.
        unsafe { self.0.remap(len, RemapOptions::new().may_move(true)) }
    }
}

/// Lends out a part of a file that is no longer written to.
pub fn read<T>(file: &File, range: Range<usize>, look: impl FnOnce(&[u8]) -> T) -> io::Result<T> {
    let mut options = MmapOptions::new();
    options.offset(range.start as u64).len(range.len());
    // SAFETY: see the note at the top.
    unsafe { options.map(file) }.map(|bytes| look(&bytes))
}
