//! One deployment, its clients and a series of storms, run from start to end.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use holdfast_testkit::wait_until;

use super::stage::{Mode, Stage};
use super::storm;
use crate::check::{self, Findings};
use crate::deployment::Topology;
use crate::fault::Fault;
use crate::history::{History, now};
use crate::programs::Programs;
use crate::run::Run;

/// How many new grants show that the clients are at work.
const PROGRESS: usize = 20;

/// What the checker should find. Anything but `NoViolation` makes the scenario a control.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expectation {
    NoViolation,
    TwoHolders,
    FallingToken,
}

impl Expectation {
    pub fn is_met_by(self, found: &Findings) -> bool {
        match self {
            Self::NoViolation => found.violations().next().is_none(),
            Self::TwoHolders => !found.overlaps.is_empty(),
            Self::FallingToken => !found.falling_tokens.is_empty(),
        }
    }
}

pub struct Scenario {
    pub name: &'static str,
    pub topology: Topology,
    pub mode: Mode,
    /// The faults of each storm. A control stops as soon as it has shown what it expects.
    pub storms: Vec<Vec<Fault>>,
    pub expectation: Expectation,
}

impl Scenario {
    pub fn run(&self, programs: &Programs) -> Run {
        let mut run = Run::default();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mut stage = Stage::set(programs, self.topology, self.mode);
            let played = catch_unwind(AssertUnwindSafe(|| self.play(&mut stage, &mut run.history)));
            let lasted = stage.clients.finish();
            run.server_hung = stage.deployment.has_a_node_hung_in_cluster_bus();
            run.logs = stage.deployment.logs();
            run.logs.extend(stage.clients.logs());
            run.history.turns.extend(stage.clients.new_turns());
            played.is_ok() && lasted
        }));
        run.completed = outcome.unwrap_or(false);
        run
    }

    fn play(&self, stage: &mut Stage, history: &mut History) {
        stage.deployment.wait_until_whole(&mut Vec::new());
        await_progress(stage, history);
        for (round, faults) in self.storms.iter().enumerate() {
            stage.deployment.set_sync_delay_for(round);
            history.storms.push(storm::play(stage, faults));
            await_progress(stage, history);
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
        write!(f, "{}, {}", self.topology, self.name)
    }
}

fn await_progress(stage: &Stage, history: &mut History) {
    let (since, mut grants) = (now(), 0);
    wait_until("the clients get locks", || {
        for turn in stage.clients.new_turns() {
            grants += usize::from(turn.grant().is_some_and(|it| it.made.start > since));
            history.turns.push(turn);
        }
        grants >= PROGRESS
    });
}
