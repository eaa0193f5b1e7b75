//! How often acquires found each key busy, second by second, in bounded memory.
//!
//! This is the Misra-Gries summary. When a key arrives that has no room, every count falls by one
//! instead. So no count is too high, and the busiest keys stay.

use std::mem;

use ahash::RandomState;
use hashbrown::HashTable;

use crate::name::{KeyName, KeyRef};
use crate::units::UnixMs;

const MOST_KEYS: usize = 256;
const LONGEST_NAME: usize = 1024;

type Counts = HashTable<(KeyName, u64)>;

#[derive(Default)]
pub(crate) struct Contention {
    /// The Unix second of `running`. `ended` is of the one before.
    second: u64,
    running: Counts,
    ended: Counts,
    hasher: RandomState,
}

impl Contention {
    pub fn count(&mut self, name: KeyRef<'_>, now: UnixMs) {
        if name.bytes.len() > LONGEST_NAME {
            return;
        }
        self.advance(now);
        let (counts, hash) = (&mut self.running, self.hasher.hash_one(name));
        if let Some((_, count)) = counts.find_mut(hash, |(key, _)| key.as_ref() == name) {
            *count += 1;
        } else if counts.len() < MOST_KEYS {
            let rehash = |(key, _): &(KeyName, u64)| self.hasher.hash_one(key.as_ref());
            counts.insert_unique(hash, (name.into(), 1), rehash);
        } else {
            counts.retain(|(_, count)| {
                *count -= 1;
                *count > 0
            });
        }
    }

    /// The counts of the last whole second.
    pub fn last_second(&mut self, now: UnixMs) -> impl Iterator<Item = &(KeyName, u64)> {
        self.advance(now);
        self.ended.iter()
    }

    fn advance(&mut self, now: UnixMs) {
        let second = now.0 / 1000;
        if second != self.second {
            let running = mem::take(&mut self.running);
            self.ended = if second == self.second + 1 {
                running
            } else {
                Counts::new()
            };
            self.second = second;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(bytes: &[u8]) -> KeyRef<'_> {
        KeyRef { db: 0, bytes }
    }

    #[test]
    fn a_count_shows_during_the_next_second_only() {
        let mut contention = Contention::default();
        contention.count(key(b"k"), UnixMs(5_000));
        contention.count(key(b"k"), UnixMs(5_999));
        let mut counts = |ms| Vec::from_iter(contention.last_second(UnixMs(ms)).map(|it| it.1));
        assert_eq!(counts(5_999), []);
        assert_eq!(counts(6_000), [2]);
        assert_eq!(counts(6_999), [2]);
        assert_eq!(counts(7_000), []);

        contention.count(key(b"k"), UnixMs(7_000));
        assert_eq!(contention.last_second(UnixMs(9_000)).count(), 0);
    }

    #[test]
    fn a_busy_key_stands_out_of_a_crowd_that_does_not_fit() {
        let mut contention = Contention::default();
        for n in 0..100_000_u32 {
            contention.count(key(&n.to_le_bytes()), UnixMs(0));
            contention.count(key(&[0; LONGEST_NAME + 1]), UnixMs(0));
            if n % 20 == 0 {
                contention.count(key(b"hot"), UnixMs(0));
            }
        }
        let counts = Vec::from_iter(contention.last_second(UnixMs(1_000)));
        assert!(counts.len() <= MOST_KEYS);
        let (name, count) = counts.into_iter().max_by_key(|it| it.1).unwrap();
        assert_eq!(name.as_ref(), key(b"hot"));
        assert!((4_500..=5_000).contains(count), "{count}");
    }
}
