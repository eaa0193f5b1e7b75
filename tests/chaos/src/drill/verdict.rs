//! Runs the drills, and tells what their histories say.

use std::fmt::Write;

use holdfast_testkit::Setup;

use super::rig::Drilled;
use super::upgrade::{self, Drill};
use crate::check::{self, longest_pause};
use crate::client::TAGS;
use crate::history::{MS, Micros, Step};
use crate::lanes::side_by_side;
use crate::programs::Programs;
use crate::run::Choice;

/// Beyond the servers' own failover.
const LONGEST_PAUSE: Micros = 1000 * MS;

/// Tells whether any drill ran, and none had a violation, a lost lock or, if `timed`, a long pause.
pub fn run(servers: &[Programs], choice: &Choice, timed: bool) -> bool {
    let mut drills = Vec::new();
    for programs in servers {
        for setup in [Setup::Cluster, Setup::Sentinel] {
            drills.extend([true, false].map(|majority_mode| Drill {
                programs,
                setup,
                majority_mode,
            }));
        }
    }
    drills.retain(|drill| choice.includes(&drill.to_string()));
    // The checker waits until all are over, since it would slow those that are being timed.
    let outcomes = side_by_side(&drills, choice.lanes, upgrade::run);
    let passes = |(drill, drilled): &(&Drill, Drilled)| judge(&drill.to_string(), drilled, timed);
    let passed = drills.iter().zip(outcomes).filter(passes).count();
    println!("drills: {passed} passed, {} failed", drills.len() - passed);
    passed == drills.len() && passed > 0
}

/// Prints a line for the drill, for each step and for each of the first failures.
fn judge(title: &str, drilled: &Drilled, timed: bool) -> bool {
    drilled.run.save(title);
    let history = &drilled.run.history;
    let found = check::everything(history);
    let mut failures = Vec::from_iter(found.violations().cloned());
    if !drilled.run.completed {
        failures.push("it was cut short".to_owned());
    }
    failures.extend(check::failed_renewals(&history.turns));
    let mut lines = String::new();
    for step in &history.steps {
        let (name, lost, pause) = (step.name, step.lost_locks, pause(drilled, step));
        let beyond = (pause - step.failover).max(0);
        _ = write!(
            lines,
            "\n     {:>5} ms without a grant, {:>4} ms beyond the servers' own failover, {lost} locks lost: {name}",
            pause / MS,
            beyond / MS
        );
        if lost > 0 {
            failures.push(format!("{name}: held locks were lost"));
        }
        if timed && beyond >= LONGEST_PAUSE {
            failures.push(format!("{name}: the pause was too long"));
        }
    }
    for failure in failures.iter().take(5) {
        _ = write!(lines, "\n     failed: {failure}");
    }
    let word = if failures.is_empty() { "ok  " } else { "FAIL" };
    let grants = history.grants().count();
    println!("{word} {title}: {grants} grants; violations: {found}{lines}");
    failures.is_empty()
}

/// That of the client that waited longest, under any tag.
fn pause(drilled: &Drilled, step: &Step) -> Micros {
    let turns = &drilled.run.history.turns;
    let of = |client| TAGS.map(|tag| longest_pause(turns, client, tag, step.span));
    let pauses = drilled.clients.iter().map(String::as_str).flat_map(of);
    let pauses = pauses.map(|pause| pause.expect("a step begins and ends with grants"));
    pauses.max().unwrap_or(0)
}
