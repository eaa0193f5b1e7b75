//! A leader's latest entries, for the followers that do not have them yet.

use std::collections::VecDeque;

/// A follower that is further behind gets a table instead.
const MOST_PIECES: usize = 256;

/// Invariant: it holds the entries after `after`, with none missing.
#[derive(Default)]
pub(super) struct Backlog {
    after: u64,
    entries: VecDeque<Box<[u8]>>,
    bytes: usize,
}

impl Backlog {
    pub fn push(&mut self, entry: &[u8]) {
        self.bytes += entry.len();
        self.entries.push_back(entry.into());
    }

    /// For an entry that nobody will ask for.
    #[inline]
    pub fn skip_to(&mut self, seq: u64) {
        if !self.entries.is_empty() {
            *self = Self::default();
        }
        self.after = seq;
    }

    pub fn continues(&self, seq: u64) -> bool {
        (self.after..=self.after + self.entries.len() as u64).contains(&seq)
    }

    /// One message's worth of the entries after `seq`, which it must continue.
    pub fn frames_after(&self, seq: u64, piece_bytes: usize) -> Vec<u8> {
        let mut frames = Vec::new();
        for entry in self.entries.range((seq - self.after) as usize..) {
            if frames.len() >= piece_bytes {
                break;
            }
            frames.extend_from_slice(entry);
        }
        frames
    }

    /// Keeps what follows `needed_after`, and a little more for a follower that redials.
    pub fn trim(&mut self, needed_after: u64, piece_bytes: usize) {
        while self.bytes > piece_bytes && self.after < needed_after
            || self.bytes > MOST_PIECES * piece_bytes && self.entries.len() > 1
        {
            self.bytes -= self.entries.pop_front().map_or(0, |entry| entry.len());
            self.after += 1;
        }
        if self.entries.capacity() > 1024.max(8 * self.entries.len()) {
            self.entries.shrink_to(2 * self.entries.len());
        }
    }
}
