//! Runs the scenarios, and gives each one's verdict and the totals.

use std::collections::BTreeMap;
use std::time::Instant;

use super::plan;
use super::scenario::{Expectation, Scenario};
use crate::check::{self, Findings};
use crate::history::History;
use crate::lanes::side_by_side;
use crate::programs::Programs;
use crate::run::{Choice, Run};

const EXAMPLES: usize = 3;
const ATTEMPTS: usize = 3;
const FAULTS: &str = "Faults";
const OVERLAPPING: &str = "Faults that began during another";

type Counts = BTreeMap<String, usize>;

/// Tells whether any scenario ran, all passed, and there were at least `quota` faults. With a quota,
/// half of them must overlap. Controls do not count.
pub fn run(servers: &[Programs], choice: &Choice, storms: usize, quota: usize) -> bool {
    let on = |programs| {
        plan::scenarios(storms)
            .into_iter()
            .enumerate()
            .map(move |it| (programs, it))
    };
    let mut jobs = Vec::from_iter(servers.iter().flat_map(on));
    jobs.sort_by_key(|(_, (rank, _))| *rank);
    jobs.retain(|(programs, (_, scenario))| choice.includes(&title(programs, scenario)));
    let results = side_by_side(&jobs, choice.lanes, |(programs, (_, it))| {
        judge(programs, it)
    });

    let mut totals = Counts::new();
    for (what, count) in results.iter().flat_map(|(_, counts)| counts) {
        *totals.entry(what.clone()).or_default() += count;
    }
    println!("\n| Without the controls | |\n|---|--:|");
    for (what, count) in &totals {
        println!("| {what} | {count} |");
    }
    let [faults, overlapping] = [FAULTS, OVERLAPPING].map(|it| totals.get(it).map_or(0, |n| *n));
    let is_enough = quota == 0 || (faults >= quota && overlapping * 2 >= faults);
    if !is_enough {
        println!("FAIL there should be {quota} faults, and half of them should overlap");
    }
    let failed = results.iter().filter(|(passed, _)| !passed).count();
    println!(
        "\ncampaign: {} passed, {failed} failed",
        results.len() - failed
    );
    failed == 0 && is_enough && !results.is_empty()
}

fn title(programs: &Programs, scenario: &Scenario) -> String {
    format!("{}, {scenario}", programs.server_name)
}

/// Storms restart a node that hangs in the cluster bus, but it can also hang in the middle of a step.
/// If that cut the run short, and the history until then has no violation, the scenario starts again.
fn play(programs: &Programs, scenario: &Scenario, title: &str) -> (Run, Findings) {
    let mut attempt = 1;
    loop {
        let run = scenario.run(programs);
        let found = check::everything(&run.history);
        let is_void = !run.completed && run.server_hung && found.violations().next().is_none();
        if !is_void || attempt == ATTEMPTS {
            run.save(title);
            return (run, found);
        }
        run.save(&format!("{title}, attempt {attempt}"));
        println!("     {title}: a node hung in the cluster bus, so it starts again");
        attempt += 1;
    }
}

fn judge(programs: &Programs, scenario: &Scenario) -> (bool, Counts) {
    let (start, title) = (Instant::now(), title(programs, scenario));
    let (run, found) = play(programs, scenario, &title);
    let mut counts = count(&run.history);
    counts.insert(
        "Operations checked for linearizability".to_owned(),
        found.operations_linearized,
    );
    let passed = run.completed && scenario.expectation.is_met_by(&found);
    let mut lines = format!(
        "{} {title} ({} s): {} faults, {} grants; expected {:?}, found {found}",
        if passed { "ok  " } else { "FAIL" },
        start.elapsed().as_secs(),
        counts.get(FAULTS).unwrap_or(&0),
        run.history.grants().count(),
        scenario.expectation,
    );
    if !run.completed {
        lines += "; it was cut short";
    }
    for violation in found.violations().take(EXAMPLES).filter(|_| !passed) {
        lines += &format!("\n       {violation}");
    }
    println!("{lines}");
    if scenario.expectation != Expectation::NoViolation {
        counts.clear();
    }
    (passed, counts)
}

fn count(history: &History) -> Counts {
    let mut counts = Counts::new();
    let mut add = |what: &str, count: usize| *counts.entry(what.to_owned()).or_default() += count;
    for storm in &history.storms {
        add("Storms", 1);
        add("Storms with a failover", storm.failed_over.into());
        add(FAULTS, storm.faults.len());
        add(OVERLAPPING, storm.overlapping());
        for struck in &storm.faults {
            let name = format!("{:?}", struck.fault);
            add(
                &format!("Faults: {}", name.split('(').next().unwrap_or(&name)),
                1,
            );
        }
        for repair in &storm.repairs {
            add(&format!("Repairs: {repair:?}"), 1);
        }
    }
    add("Grants", history.grants().count());
    for write in history.grants().filter_map(|grant| grant.write) {
        add("Writes to the register", 1);
        add(
            "Writes to the register that it refused",
            (!write.taken).into(),
        );
    }
    counts
}
