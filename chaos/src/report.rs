//! Sums up what was done and what was found.

use std::collections::BTreeMap;

use crate::check::Findings;
use crate::fault::Fault;
use crate::history::History;
use crate::plan::Quota;
use crate::scenario::{Expectation, Scenario};

const EXAMPLES: usize = 3;

#[derive(Default)]
pub struct Report {
    passed: usize,
    failed: usize,
    faults: BTreeMap<Fault, usize>,
    done: Quota,
    writes: usize,
    writes_refused: usize,
    operations_linearized: usize,
}

impl Report {
    /// Prints a scenario's verdict, and adds it to the totals unless it is a control.
    pub fn add(&mut self, title: &str, scenario: &Scenario, history: &History, found: &Findings) {
        let passed = scenario.expectation.is_met_by(found);
        self.count(passed);
        println!(
            "{} {title}: {} faults, {} grants; expected {:?}, found {found}",
            verdict(passed),
            history.injections.len(),
            history.believed_grants(),
            scenario.expectation,
        );
        if !passed {
            for violation in found.violations().take(EXAMPLES) {
                println!("       {violation}");
            }
        }
        if scenario.expectation == Expectation::NoViolation {
            self.add_to_totals(history, found);
        }
    }

    fn add_to_totals(&mut self, history: &History, found: &Findings) {
        for injection in &history.injections {
            *self.faults.entry(injection.fault).or_default() += 1;
            self.done.failovers_or_crashes += usize::from(injection.fault.is_failover_or_crash());
            self.done.slot_moves += usize::from(injection.fault.is_slot_move());
            self.done.crashes_losing_writes += usize::from(injection.lost_writes);
        }
        for write in history.grants().filter_map(|grant| grant.write) {
            self.writes += 1;
            self.writes_refused += usize::from(!write.taken);
        }
        self.done.grants += history.believed_grants();
        self.operations_linearized += found.operations_linearized;
    }

    /// Prints the totals, and tells whether every scenario passed and the quota was met.
    pub fn finish(mut self, quota: &Quota) -> bool {
        println!("\nWithout the controls:");
        for (fault, count) in &self.faults {
            println!("{count:>11} {fault:?}");
        }
        println!(
            "{:>11} writes to the register, {} of them refused",
            self.writes, self.writes_refused
        );
        println!(
            "{:>11} operations checked for linearizability",
            self.operations_linearized
        );
        let done = &self.done;
        for (what, done, wanted) in [
            (
                "failovers or crashes",
                done.failovers_or_crashes,
                quota.failovers_or_crashes,
            ),
            (
                "crashes that lost writes",
                done.crashes_losing_writes,
                quota.crashes_losing_writes,
            ),
            ("slot moves", done.slot_moves, quota.slot_moves),
            ("grants", done.grants, quota.grants),
        ] {
            println!(
                "{} {done:>6} {what} (at least {wanted})",
                verdict(done >= wanted)
            );
            self.count(done >= wanted);
        }
        println!("chaos: {} passed, {} failed", self.passed, self.failed);
        self.failed == 0
    }

    fn count(&mut self, passed: bool) {
        self.passed += usize::from(passed);
        self.failed += usize::from(!passed);
    }
}

fn verdict(passed: bool) -> &'static str {
    if passed { "ok  " } else { "FAIL" }
}
