//! The writes that no majority has yet, and the verdict on each.

use std::collections::VecDeque;

use super::stream::Offset;
use crate::{Millis, Monotonic};

/// Names a write. Later writes have higher ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WriteId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// A majority had the write in time, so its reply may go.
    Confirmed { after_us: u64 },
    /// The reply must not go, even if a majority gets the write later.
    Unconfirmed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Write {
    at: Monotonic,
    /// An offset at or past the write's end. The server shows none until the command is over.
    end: Option<Offset>,
}

/// Each write moves from `waiting` to `verdicts`, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Writes {
    /// Oldest first. Ends never fall, and those that are unknown come last.
    waiting: VecDeque<Write>,
    /// Not yet taken by the caller, oldest first.
    verdicts: VecDeque<Verdict>,
    /// The id of the first of `verdicts`. Those of `waiting` follow on.
    first_id: WriteId,
    /// The end of the last write that timed out, until a majority has it.
    overdue: Option<Offset>,
}

impl Writes {
    pub fn push(&mut self, at: Monotonic) -> WriteId {
        let earlier = self.verdicts.len() + self.waiting.len();
        self.waiting.push_back(Write { at, end: None });
        WriteId(self.first_id.0 + earlier as u64)
    }

    /// Gives the new writes their end. True if there were any.
    pub fn locate(&mut self, end: Offset) -> bool {
        let new = self.waiting.iter_mut().rev();
        let new = new.take_while(|write| write.end.is_none());
        new.map(|write| write.end = Some(end)).count() > 0
    }

    /// Lateness is judged first: a link that counts now vouches only for what was decided within
    /// the timeout.
    pub fn judge(&mut self, now: Monotonic, timeout: Millis, confirmed: Option<Offset>) {
        while let Some(&Write { at, end }) = self.waiting.front() {
            let verdict = if now > at + timeout {
                self.overdue = end;
                Verdict::Unconfirmed
            } else if end <= confirmed {
                let after_us = now.micros_since(at);
                Verdict::Confirmed { after_us }
            } else {
                break;
            };
            self.waiting.pop_front();
            self.verdicts.push_back(verdict);
        }
        self.overdue.take_if(|end| Some(*end) <= confirmed);
    }

    /// For when the offsets lose their meaning.
    pub fn abandon(&mut self) {
        let verdicts = self.waiting.drain(..).map(|_| Verdict::Unconfirmed);
        self.verdicts.extend(verdicts);
        self.overdue = None;
    }

    pub fn next_verdict(&mut self) -> Option<(WriteId, Verdict)> {
        let verdict = self.verdicts.pop_front()?;
        let id = self.first_id;
        self.first_id.0 += 1;
        Some((id, verdict))
    }

    pub fn any_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn any_unconfirmed(&self) -> bool {
        self.overdue.is_some() || self.any_waiting()
    }

    pub fn any_overdue(&self, now: Monotonic, timeout: Millis) -> bool {
        let is_late = |write: &Write| now > write.at + timeout;
        self.overdue.is_some() || self.waiting.front().is_some_and(is_late)
    }

    pub fn check_invariants(&self) {
        let ends = self.waiting.iter().map(|write| write.end);
        let ends = ends.map(|end| end.unwrap_or(Offset(u64::MAX)));
        assert!(self.overdue.into_iter().chain(ends).is_sorted());
        assert!(self.waiting.iter().map(|write| write.at).is_sorted());
    }
}
