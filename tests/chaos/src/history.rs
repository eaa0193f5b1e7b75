//! What the clients saw and what was done to the servers, on the machine's one monotonic clock.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

pub use holdfast_conformance::{Micros, now};
use serde::Serialize;

use crate::deployment::Repair;
use crate::fault::Fault;

pub const MS: Micros = 1000;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Span {
    pub start: Micros,
    pub end: Micros,
}

impl Span {
    pub fn new(start: Micros, end: Micros) -> Self {
        Self { start, end }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// One owner's dealings with one key, from asking for it to letting it go.
#[derive(Clone, Debug, Serialize)]
pub struct Turn {
    pub key: String,
    /// It begins with the name of the client.
    pub owner: String,
    /// The most weight that this owner accepts among the holders, its own included.
    pub limit: usize,
    pub weight: usize,
    pub asked: Span,
    /// The request may have stood in the key's queue.
    pub queued: bool,
    /// A request went unanswered, so the server may have made a grant that nobody saw.
    pub doubtful: bool,
    pub answer: Answer,
    pub finished: Micros,
    /// Each resend for its keys, and each call that failed.
    pub setbacks: Vec<Setback>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Setback {
    pub at: Micros,
    pub cause: String,
    /// The client gave an error that no fault of the campaign should cause.
    pub unexpected: bool,
}

#[derive(Clone, Debug, Serialize)]
pub enum Answer {
    Granted(Grant),
    /// Nil, to a request for this key alone.
    Busy,
    /// An error, silence, or a nil that another key may have caused.
    Inconclusive,
}

#[derive(Clone, Debug, Serialize)]
pub struct Grant {
    pub token: i64,
    /// The server made the grant at some moment in here.
    pub made: Span,
    /// When the client would have acted as a holder.
    pub believed: Span,
    /// Unless released, the grant lasts until this: the lease's end, or an unanswered RELEASE.
    pub kept_until: Micros,
    /// Renewals and re-entries that succeeded.
    pub found_held: Vec<Span>,
    /// The server told the client that the grant was gone.
    pub found_gone: Option<Span>,
    /// A RELEASE that succeeded.
    pub released: Option<Span>,
    pub write: Option<FencedWrite>,
    /// For a holder that renews again and again: whether it kept the lock for as long as it wished.
    pub kept_by_renewing: Option<bool>,
    /// The client, which did the renewing, reported a loss.
    pub lost_by_watchdog: bool,
}

/// A write to the register, which compares the grant's token with the highest that it has taken.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct FencedWrite {
    /// The register numbers writes as they arrive.
    pub arrival: i64,
    pub taken: bool,
}

/// What happened between two times at which the deployment was whole.
#[derive(Clone, Debug, Serialize)]
pub struct Storm {
    pub span: Span,
    pub faults: Vec<Struck>,
    /// Another node was seen to be the primary.
    pub failed_over: bool,
    /// Its faults may end a lock early, though none may be granted again before its time.
    pub may_lose_locks: bool,
    pub repairs: Vec<Repair>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Struck {
    pub fault: Fault,
    pub nodes: Vec<usize>,
    /// Until it was undone. A restart or a planned failover takes only a moment.
    pub span: Span,
}

/// A step of the manual, taken on one group.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub name: &'static str,
    /// Until the set-up was whole again.
    pub span: Span,
    /// The longest time for which the group had no primary that took writes.
    pub failover: Micros,
    /// How many of the locks that were held throughout were gone afterwards.
    pub lost_locks: usize,
}

/// It has storms or steps.
#[derive(Default)]
pub struct History {
    pub turns: Vec<Turn>,
    pub storms: Vec<Storm>,
    pub steps: Vec<Step>,
}

impl Storm {
    /// The faults that began while an earlier one had not been undone.
    pub fn overlapping(&self) -> usize {
        let began_during = |later: &Struck, earlier: &Struck| {
            (earlier.span.start + 1..earlier.span.end).contains(&later.span.start)
        };
        let overlaps = |later: &&Struck| self.faults.iter().any(|it| began_during(later, it));
        self.faults.iter().filter(overlaps).count()
    }
}

impl Turn {
    pub fn grant(&self) -> Option<&Grant> {
        match &self.answer {
            Answer::Granted(grant) => Some(grant),
            Answer::Busy | Answer::Inconclusive => None,
        }
    }
}

impl History {
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.turns.iter().filter_map(Turn::grant)
    }

    /// The times at which the deployment was not whole, in order.
    pub fn disturbances(&self) -> Vec<Span> {
        let storms = self.storms.iter().map(|storm| storm.span);
        storms
            .chain(self.steps.iter().map(|step| step.span))
            .collect()
    }

    /// Writes a line of JSON for each storm, step and turn. The first line gives one moment on both
    /// clocks, for reading the servers' logs beside them.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        let unix = UNIX_EPOCH.elapsed().expect("it is past 1970").as_micros();
        writeln!(file, r#"{{"monotonic":{},"unix":{unix}}}"#, now())?;
        for line in (self.storms.iter().map(serde_json::to_string))
            .chain(self.steps.iter().map(serde_json::to_string))
            .chain(self.turns.iter().map(serde_json::to_string))
        {
            writeln!(file, "{}", line?)?;
        }
        file.flush()
    }
}
