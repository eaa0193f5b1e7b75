//! The grants that ended in one stretch of the journal. The order of fields is the stored format.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::journal::frame::Head;
use crate::journal::ids::{Epoch, Id, Position};
use crate::units::UnixMs;

/// How far into the journal the history has been told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub(super) position: Position,
    /// 0 is before anything that the entry ended, and `ALL_PARTS` after it all. Others are [cuts](Self::is_cut).
    pub(super) part: u32,
    /// The entry's.
    pub(super) time: UnixMs,
}

impl Moment {
    pub(super) const ALL_PARTS: u32 = u32::MAX;

    /// Before anything that the head's last entry ended.
    pub(crate) fn before(head: &Head) -> Self {
        Self {
            position: head.position,
            part: 0,
            time: head.time,
        }
    }

    pub(crate) fn after(head: &Head) -> Self {
        Self {
            part: Self::ALL_PARTS,
            ..Self::before(head)
        }
    }

    /// A fold cuts its lines into chapters. Each node's fold tells them in another order, and tells lapses
    /// late, so a cut is named by a hash of the chapter that it ends. No other fold's chapter fits there.
    pub(super) fn is_cut(self) -> bool {
        self.part != 0 && self.part != Self::ALL_PARTS
    }

    pub(super) fn cut_after(self, from: Self, lines: &[u8]) -> Self {
        let hash = xxh3_64_with_seed(lines, from.part.into()) as u32;
        let part = hash.clamp(1, Self::ALL_PARTS - 1);
        Self { part, ..self }
    }

    fn numbers(self) -> [u64; 5] {
        let Position { epoch, seq } = self.position;
        let part = self.part.into();
        [self.time.0, epoch.count, epoch.primary.0, seq, part]
    }

    fn of_numbers(&[time, count, primary, seq, part]: &[u64; 5]) -> Option<Self> {
        let primary = Id(primary);
        let epoch = Epoch { count, primary };
        Some(Self {
            position: Position { epoch, seq },
            part: part.try_into().ok()?,
            time: time.try_into().ok()?,
        })
    }
}

/// Sorted by its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Span {
    pub to: Moment,
    /// In an earlier epoch, this is where the table of the later one came from.
    pub from: Moment,
}

impl Span {
    pub fn begins_an_epoch(self) -> bool {
        self.from.position.epoch != self.to.position.epoch
    }

    /// The moment must be of the epoch that it ends in.
    pub fn starts_before(self, moment: Moment) -> bool {
        self.begins_an_epoch()
            || match self.from.is_cut() {
                true => self.from.position < moment.position,
                false => self.from < moment,
            }
    }

    /// Whether it has all that another chapter has.
    pub fn replaces(self, other: Self) -> bool {
        let is_longer = other.to.position.epoch == self.to.position.epoch && other.to < self.to;
        other.from == self.from && is_longer && !self.to.is_cut()
    }

    pub fn file_name(self) -> String {
        let numbers = [self.from.numbers(), self.to.numbers()].concat();
        Vec::from_iter(numbers.iter().map(u64::to_string)).join("-")
    }

    pub fn of_file_name(name: &str) -> Option<Self> {
        let numbers = name.split('-').map(|number| number.parse().ok());
        let numbers: Vec<u64> = numbers.collect::<Option<_>>()?;
        let ([from, to], []) = numbers.as_chunks() else {
            return None;
        };
        let (from, to) = (Moment::of_numbers(from)?, Moment::of_numbers(to)?);
        Some(Self { to, from })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Chapter {
    pub(super) span: Span,
    /// One [`Line`](super::line::Line) after another, oldest first.
    #[serde(with = "serde_bytes")]
    pub(super) lines: Vec<u8>,
}
