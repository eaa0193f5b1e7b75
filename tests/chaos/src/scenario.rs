//! One deployment, its clients and a series of faults, run from start to end.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::PATIENCE;

use crate::check::{self, Findings};
use crate::client::Workload;
use crate::deployment::Topology;
use crate::episode::Director;
use crate::fault::{Episode, Fault};
use crate::history::{History, now};
use crate::run::Run;
use crate::stage::{Programs, Protection, Stage};

/// What the checker should find. Anything but `NoViolation` makes the scenario a control.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expectation {
    NoViolation,
    TwoHolders,
    TwoHoldersButRisingTokens,
    FallingToken,
}

impl Expectation {
    pub fn is_met_by(self, found: &Findings) -> bool {
        match self {
            Self::NoViolation => found.violations().next().is_none(),
            Self::TwoHolders => !found.overlaps.is_empty(),
            Self::TwoHoldersButRisingTokens => {
                !found.overlaps.is_empty()
                    && found.falling_tokens.is_empty()
                    && found.stale_writes.is_empty()
            }
            Self::FallingToken => !found.falling_tokens.is_empty(),
        }
    }
}

/// A control stops as soon as it has shown what it expects.
pub enum Script {
    Faults(Vec<Fault>),
    Episodes(Vec<Episode>),
}

pub struct Scenario {
    pub name: String,
    pub topology: Topology,
    pub protection: Protection,
    pub script: Script,
    /// The clients work on after the last fault until they have had this many.
    pub min_grants: usize,
    pub expectation: Expectation,
}

impl Scenario {
    pub fn run(&self, programs: &Programs) -> Run {
        let mut run = Run::default();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut stage = Stage::set(programs, self.topology, self.protection, self.workload());
            let played = catch_unwind(AssertUnwindSafe(|| self.play(&mut stage, &mut run.history)));
            let lasted = stage.clients.finish();
            run.logs = stage.logs();
            run.history.turns.extend(stage.clients.new_turns());
            played.is_ok() && lasted
        }));
        run.completed = outcome.unwrap_or(false);
        run
    }

    fn workload(&self) -> Workload {
        match self.script {
            Script::Faults(_) => Workload::Busy,
            Script::Episodes(_) => Workload::Paced,
        }
    }

    fn play(&self, stage: &mut Stage, history: &mut History) {
        match &self.script {
            Script::Faults(faults) => {
                stage.wait_until_whole();
                self.each(faults, stage, history, |fault, stage, history| {
                    history
                        .injections
                        .push(stage.inject(supported(fault, stage)));
                });
            }
            Script::Episodes(episodes) => {
                let mut director = Director::new(stage);
                self.each(episodes, stage, history, |episode, stage, history| {
                    history.episodes.push(director.play(stage, episode));
                });
            }
        }
        let mut grants = history.grants().count();
        while grants < self.min_grants
            && work_until(stage, history, |h| h.grants().count() > grants)
        {
            grants = history.grants().count();
        }
    }

    /// Takes the steps in order. The clients make progress before and after each.
    fn each<Step: Copy>(
        &self,
        steps: &[Step],
        stage: &mut Stage,
        history: &mut History,
        mut take: impl FnMut(Step, &mut Stage, &mut History),
    ) {
        let tags = self.workload().tags();
        let make_progress = |stage: &Stage, history: &mut History| {
            let since = now();
            work_until(stage, history, |it| {
                check::progressed(&it.turns, tags, since..now())
            });
        };
        make_progress(stage, history);
        for &step in steps {
            take(step, stage, history);
            make_progress(stage, history);
            if self.expectation != Expectation::NoViolation
                && self.expectation.is_met_by(&check::safety(history))
            {
                break;
            }
        }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, {}", self.topology, self.name)
    }
}

/// A server that has no atomic migration gets a classic one, and the history says so.
fn supported(fault: Fault, stage: &Stage) -> Fault {
    match (fault, stage.deployment.as_cluster()) {
        (Fault::MoveSlotAtomically, Some(cluster)) if !cluster.has_atomic_moves() => {
            Fault::MoveSlot
        }
        _ => fault,
    }
}

/// Lets the clients work undisturbed. Giving up is no panic, because the checker reports a stall.
fn work_until(stage: &Stage, history: &mut History, done: impl Fn(&History) -> bool) -> bool {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        sleep(Duration::from_millis(400));
        history.turns.extend(stage.clients.new_turns());
        if done(history) {
            return true;
        }
    }
    false
}
