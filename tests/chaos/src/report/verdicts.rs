//! Each scenario's verdict, and the run's.

use super::episodes::EpisodeTotals;
use super::faults::FaultTotals;
use crate::check::Findings;
use crate::plan::Quota;
use crate::run::Run;
use crate::scenario::{Expectation, Scenario};

const EXAMPLES: usize = 3;

#[derive(Default)]
pub struct Report {
    passed: usize,
    failed: usize,
    faults: FaultTotals,
    episodes: EpisodeTotals,
    grants: usize,
    writes: usize,
    writes_refused: usize,
    operations_linearized: usize,
}

impl Report {
    /// Prints a scenario's verdict, and adds it to the totals unless it is a control.
    pub fn add(&mut self, title: &str, scenario: &Scenario, run: &Run, found: &Findings) {
        let history = &run.history;
        let passed = run.completed && scenario.expectation.is_met_by(found);
        println!(
            "{} {title}: {} faults, {} grants; expected {:?}, found {found}{}",
            self.judge(passed),
            history.faults(),
            history.grants().count(),
            scenario.expectation,
            if run.completed {
                ""
            } else {
                "; it was cut short"
            },
        );
        if !passed {
            for violation in found.violations().take(EXAMPLES) {
                println!("       {violation}");
            }
        }
        if scenario.expectation == Expectation::NoViolation {
            self.faults.add(history);
            self.episodes.add(history);
            for write in history.grants().filter_map(|grant| grant.write) {
                self.writes += 1;
                self.writes_refused += usize::from(!write.taken);
            }
            self.grants += history.grants().count();
            self.operations_linearized += found.operations_linearized;
        }
    }

    /// Prints the totals, and tells whether any scenario ran, all passed, and the quota was met.
    pub fn finish(mut self, quota: &Quota) -> bool {
        println!("\nWithout the controls:");
        let mut lines = self.faults.lines();
        lines.extend(self.episodes.lines());
        lines.extend([
            (self.writes, "writes to the register".to_owned()),
            (self.writes_refused, "of them refused".to_owned()),
            (
                self.operations_linearized,
                "operations checked for linearizability".to_owned(),
            ),
        ]);
        for (count, what) in lines {
            println!("{count:>11} {what}");
        }
        let mut counts = self.faults.against(quota);
        counts.extend(self.episodes.against(quota));
        counts.push(("grants", self.grants, quota.grants));
        for (what, done, wanted) in counts.into_iter().filter(|count| count.2 > 0) {
            println!(
                "{} {done:>6} {what} (at least {wanted})",
                self.judge(done >= wanted)
            );
        }
        println!("chaos: {} passed, {} failed", self.passed, self.failed);
        self.failed == 0 && self.passed > 0
    }

    fn judge(&mut self, passed: bool) -> &'static str {
        self.passed += usize::from(passed);
        self.failed += usize::from(!passed);
        if passed { "ok  " } else { "FAIL" }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_in_which_no_scenario_was_chosen_fails() {
        assert!(!Report::default().finish(&Quota::default()));
    }
}
