//! The grants that ended in one stretch of the journal. The order of fields is the stored format.

use serde::{Deserialize, Serialize};

use crate::journal::frame::Head;
use crate::journal::ids::{Epoch, Id, Position};
use crate::units::UnixMs;

/// How far into the journal the history has been told. The same moment is the same on every node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub(super) position: Position,
    /// One entry can end more grants than a chapter holds. This counts the chapters that end within it.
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

    /// Whether it tells what came just before this moment.
    pub fn leads_to(self, moment: Moment) -> bool {
        moment.position.epoch == self.to.position.epoch
            && moment <= self.to
            && (self.begins_an_epoch() || self.from < moment)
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
