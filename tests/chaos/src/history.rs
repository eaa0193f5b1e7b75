//! What the clients saw and what was done to the servers, on the machine's one monotonic clock.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

pub use holdfast_conformance::{Micros, now};
use serde::Serialize;

use crate::fault::{Episode, Fault, Strike};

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
    /// The client had only just started, and may still have been looking for the primary.
    pub newcomer: bool,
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

#[derive(Clone, Debug, Serialize)]
pub struct Injection {
    pub fault: Fault,
    /// From the fault until the deployment was whole again and any grace period was over.
    pub span: Span,
    /// The primary crashed with grants that no replica had received.
    pub lost_writes: bool,
}

/// What came of an [`Episode`].
#[derive(Clone, Debug, Serialize)]
pub struct Played {
    pub episode: Episode,
    /// From the first fault until the group was whole and granted again.
    pub span: Span,
    pub strikes: Vec<Struck>,
    /// Another node was primary at some time.
    pub failed_over: bool,
    /// In a timed failover, from the attaching of the other replica to the first grant.
    pub first_grant_after: Option<Micros>,
    /// Why the group had to wait for its links to grow old, if it did.
    pub slow_path: Option<Delay>,
    pub repair: Option<Repair>,
}

/// What had to be done by hand, because of a fault in the server or Sentinel itself.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Repair {
    /// A node hung while it read a message of the cluster bus, and was restarted.
    HungInClusterBus,
    /// The nodes or the Sentinels did not come to follow one primary, and were told to.
    Realigned,
}

#[derive(Clone, Debug, Serialize)]
pub struct Struck {
    pub strike: Strike,
    /// The announced port.
    pub node: u16,
    /// Until it was undone. A restart or a forced failover takes only a moment.
    pub span: Span,
}

/// Why links did not count at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Delay {
    ClockStep,
    /// The node that had to wait had itself been restarted.
    PrimaryRestarted,
    /// A node had loaded a data set in this episode.
    FullResync,
    /// The episode before, with its restarts and resyncs, ended less than a grace period earlier.
    EarlierEpisode,
    /// None of those, so a clean replica's answer came too late.
    LateVouch,
}

/// Something that was done to one group of a set-up: a step of the manual, or a fault.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub name: &'static str,
    /// Until the set-up was whole again.
    pub span: Span,
    /// Of the keys that the group serves.
    pub tags: Vec<&'static str>,
    /// For how long the settings call for a pause of its grants.
    pub grace: Micros,
    /// How many of the locks that were held throughout were gone afterwards.
    pub lost_locks: usize,
}

/// It has injections, episodes or steps.
#[derive(Default)]
pub struct History {
    pub turns: Vec<Turn>,
    pub injections: Vec<Injection>,
    pub episodes: Vec<Played>,
    pub steps: Vec<Step>,
}

impl Played {
    /// The faults that began while an earlier one had not been undone.
    pub fn overlapping(&self) -> usize {
        let began_during = |later: &Struck, earlier: &Struck| {
            (earlier.span.start + 1..earlier.span.end).contains(&later.span.start)
        };
        let overlaps = |later: &&Struck| self.strikes.iter().any(|it| began_during(later, it));
        self.strikes.iter().filter(overlaps).count()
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
        let episodes = self.episodes.iter().map(|played| played.span);
        self.injections
            .iter()
            .map(|it| it.span)
            .chain(episodes)
            .chain(self.steps.iter().map(|step| step.span))
            .collect()
    }

    pub fn faults(&self) -> usize {
        let strikes = self.episodes.iter().map(|played| played.strikes.len());
        self.injections.len() + strikes.sum::<usize>()
    }

    /// Writes a line of JSON for each injection, episode, step and turn. The first line gives one moment
    /// on both clocks, for reading the servers' logs beside them.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        let injections = self.injections.iter().map(serde_json::to_string);
        let episodes = self.episodes.iter().map(serde_json::to_string);
        let unix = UNIX_EPOCH.elapsed().expect("it is past 1970").as_micros();
        writeln!(file, r#"{{"monotonic":{},"unix":{unix}}}"#, now())?;
        for line in injections
            .chain(episodes)
            .chain(self.steps.iter().map(serde_json::to_string))
            .chain(self.turns.iter().map(serde_json::to_string))
        {
            writeln!(file, "{}", line?)?;
        }
        file.flush()
    }
}
