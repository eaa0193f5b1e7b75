//! Plays each episode on each of its topologies and servers, and prints the table of pauses.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::catalogue::{Episode, episodes};
use super::scene::{Outcome, Scene};
use crate::deployment::Topology;
use crate::history::{MS, Micros};
use crate::lanes::side_by_side;
use crate::probe::Reading;
use crate::programs::Programs;
use crate::run::{Choice, Run};

/// Beyond the servers' own failover.
const LONGEST_PAUSE: Micros = 1000 * MS;

struct Series<'a> {
    programs: &'a Programs,
    episode: &'a Episode,
    topology: Topology,
}

/// Tells whether any episode ran, and all of their runs kept the locks and, if `timed`, were prompt.
pub fn run(servers: &[Programs], choice: &Choice, runs: usize, timed: bool) -> bool {
    let (episodes, mut jobs) = (episodes(), Vec::new());
    for programs in servers {
        // The slowest come last in the table.
        for episode in episodes.iter().rev() {
            let on = |&topology| Series {
                programs,
                episode,
                topology,
            };
            jobs.extend(episode.topologies.iter().map(on));
        }
    }
    jobs.retain(|it| choice.includes(&it.title()));
    let results = side_by_side(&jobs, choice.lanes, |it| it.play(runs, timed));

    let columns = Topology::ALL.into_iter();
    let columns = Vec::from_iter(columns.filter(|&it| jobs.iter().any(|job| job.topology == it)));
    let heads = String::from_iter(columns.iter().map(|it| format!(" {it} |")));
    println!("\n| Seconds beyond the servers' own failover (and in all) |{heads}");
    println!("|---|{}", "--:|".repeat(columns.len()));
    for episode in &episodes {
        let cell = |&topology: &Topology| {
            let all = jobs.iter().zip(&results);
            let ours =
                all.filter(|(it, _)| it.episode.name == episode.name && it.topology == topology);
            pauses(&Vec::from_iter(
                ours.flat_map(|(_, (_, outcomes))| outcomes),
            ))
        };
        let cells = Vec::from_iter(columns.iter().map(cell));
        if cells.iter().any(|cell| !cell.is_empty()) {
            println!("| {} | {} |", episode.name, cells.join(" | "));
        }
    }
    let kept = results
        .iter()
        .flat_map(|it| &it.1)
        .filter(|it| it.kept)
        .count();
    println!(
        "\nBoth holders kept their locks in {kept} of {} runs.",
        jobs.len() * runs
    );
    let failed = results.iter().filter(|(passed, _)| !passed).count();
    println!(
        "episodes: {} passed, {failed} failed",
        results.len() - failed
    );
    failed == 0 && !results.is_empty()
}

/// The longest, over all these runs.
fn pauses(outcomes: &[&Outcome]) -> String {
    let longest = |part: fn(&Reading) -> Micros| {
        let longest = outcomes.iter().map(|it| part(&it.reading)).max()?;
        Some(longest as f64 / 1e6)
    };
    let both = longest(|it| it.beyond).zip(longest(|it| it.pause));
    both.map_or_else(String::new, |(beyond, pause)| {
        format!("{beyond:.2} ({pause:.1})")
    })
}

impl Series<'_> {
    fn title(&self) -> String {
        format!(
            "{}, {}, {}",
            self.programs.server_name, self.topology, self.episode.name
        )
    }

    fn play(&self, runs: usize, timed: bool) -> (bool, Vec<Outcome>) {
        let (start, title) = (Instant::now(), self.title());
        let (mut run, mut outcomes, mut repairs) = (Run::default(), Vec::new(), Vec::new());
        let completed = catch_unwind(AssertUnwindSafe(|| {
            let node = (self.episode.configure)(self.programs.server());
            let mut scene = Scene::new(self.topology, node, self.episode.steps_clocks);
            let played = catch_unwind(AssertUnwindSafe(|| {
                for round in 0..runs {
                    outcomes.push(scene.run(round, self.episode.play));
                }
            }));
            run.logs = scene.deployment.logs();
            run.logs
                .extend(scene.spare.iter().map(|it| ("spare".to_owned(), it.log())));
            repairs.append(&mut scene.repairs);
            played.is_ok()
        }));
        run.completed = completed.unwrap_or(false);
        run.save(&title);
        let kept = outcomes.iter().filter(|it| it.kept).count();
        let is_slow = |it: &&Outcome| timed && it.reading.beyond >= LONGEST_PAUSE;
        let slow = outcomes.iter().filter(is_slow).count();
        let passed = run.completed && kept == runs && slow == 0;
        let notes = [
            (slow > 0).then(|| format!("; {slow} paused for too long")),
            (!repairs.is_empty()).then(|| format!("; repairs: {repairs:?}")),
            (!run.completed).then(|| "; it was cut short".to_owned()),
        ];
        println!(
            "{} {title} ({} s): kept in {kept} of {runs} runs; paused {}{}",
            if passed { "ok  " } else { "FAIL" },
            start.elapsed().as_secs(),
            pauses(&Vec::from_iter(&outcomes)),
            String::from_iter(notes.into_iter().flatten()),
        );
        (passed, outcomes)
    }
}
