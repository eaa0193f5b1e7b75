//! What a drill's history says.

use std::fmt::Write;

use super::rig::Drilled;
use crate::check::{self, longest_pause};
use crate::history::{MS, Micros, Step};

/// What a drill must show, besides that there was no violation.
#[derive(Clone, Copy)]
pub struct Demands {
    pub keeps_locks: bool,
    /// Beyond a step's grace period.
    pub longest_pause: Option<Micros>,
}

/// Whether it passed, and a line for the drill, for each step and for each of the first failures.
pub fn judge(title: &str, drilled: &Drilled, demands: Demands) -> (bool, String) {
    let history = &drilled.run.history;
    let found = check::everything(history);
    let mut failures = Vec::from_iter(found.violations().cloned());
    if !drilled.run.completed {
        failures.push("it was cut short".to_owned());
    }
    if demands.keeps_locks {
        failures.extend(check::lost_locks(&history.turns));
    }
    let mut lines = String::new();
    for step in &history.steps {
        let (name, lost, pause) = (step.name, step.lost_locks, pause(drilled, step));
        _ = write!(lines, "\n     {:>6} ms without a grant", pause / MS);
        if step.grace > 0 {
            _ = write!(lines, " beyond {} ms of grace", step.grace / MS);
        }
        _ = write!(lines, ", {lost} locks lost: {name}");
        if demands.keeps_locks && lost > 0 {
            failures.push(format!("{name}: held locks were lost"));
        }
        if demands.longest_pause.is_some_and(|limit| pause >= limit) {
            failures.push(format!("{name}: the pause was too long"));
        }
    }
    for failure in failures.iter().take(5) {
        _ = write!(lines, "\n     failed: {failure}");
    }
    let (passed, grants) = (failures.is_empty(), history.grants().count());
    let word = if passed { "ok  " } else { "FAIL" };
    let summary = format!("{word} {title}: {grants} grants; violations: {found}");
    (passed, summary + &lines)
}

/// That of the client that waited longest, under any tag. Only the step's own group has its grace.
fn pause(drilled: &Drilled, step: &Step) -> Micros {
    let of = |client: &String, tag: &&str| {
        let pause = longest_pause(&drilled.run.history.turns, client, tag, step.span);
        let grace = if step.tags.contains(tag) {
            step.grace
        } else {
            0
        };
        pause.expect("a step begins and ends with grants") - grace
    };
    let all = |client| drilled.tags.iter().map(move |tag| of(client, tag));
    drilled.clients.iter().flat_map(all).max().unwrap_or(0)
}
