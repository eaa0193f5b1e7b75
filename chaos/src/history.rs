//! What the clients saw and what was done to the servers, on the machine's one monotonic clock.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::fault::Fault;

/// Microseconds on the monotonic clock, which all the processes share.
pub type Micros = i64;

pub const MS: Micros = 1000;

pub fn now() -> Micros {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * 1000 * MS + time.tv_nsec / 1000
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub key: String,
    pub owner: String,
    /// The most holders that this owner accepts, itself included.
    pub limit: usize,
    pub asked: Span,
    /// The request may have stood in the key's queue.
    pub queued: bool,
    /// A request went unanswered, so the server may have made a grant that nobody saw.
    pub doubtful: bool,
    pub answer: Answer,
    pub finished: Micros,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Answer {
    Granted(Grant),
    /// Nil, to a request for this key alone.
    Busy,
    /// An error, silence, or a nil that another key may have caused.
    Inconclusive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub token: i64,
    /// The announced port of the node that made it, for whoever reads a failed history.
    pub node: u16,
    /// The server made the grant at some moment in here.
    pub made: Span,
    /// When the client would have acted as a holder. Nothing, if replicas did not confirm in time.
    pub believed: Option<Span>,
    /// Unless released, the grant lasts until this: the lease's end, or an unanswered RELEASE.
    pub kept_until: Micros,
    /// Renewals and re-entries that succeeded.
    pub found_held: Vec<Span>,
    /// A call that gave NOTHELD.
    pub found_gone: Option<Span>,
    /// A RELEASE that succeeded.
    pub released: Option<Span>,
    pub write: Option<FencedWrite>,
}

/// A write to the register, which compares the grant's token with the highest that it has taken.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FencedWrite {
    /// The register numbers writes as they arrive.
    pub arrival: i64,
    pub taken: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Injection {
    pub fault: Fault,
    /// From the fault until the deployment was whole again and any grace period was over.
    pub span: Span,
    /// The primary crashed with grants that no replica had received.
    pub lost_writes: bool,
}

#[derive(Default)]
pub struct History {
    pub turns: Vec<Turn>,
    pub injections: Vec<Injection>,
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

    /// The grants on which a client acted.
    pub fn believed_grants(&self) -> usize {
        self.grants().filter(|g| g.believed.is_some()).count()
    }

    /// Writes a line of JSON for each injection and each turn.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        let injections = self.injections.iter().map(serde_json::to_string);
        for line in injections.chain(self.turns.iter().map(serde_json::to_string)) {
            writeln!(file, "{}", line?)?;
        }
        file.flush()
    }
}
