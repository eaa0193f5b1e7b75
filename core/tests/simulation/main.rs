//! The real engine on a fake host, beside a naive model, under seeded faults.
//!
//! `HOLDFAST_SEED=n` replays one run and prints its transcript. `HOLDFAST_SOAK_SECONDS=s` runs fresh
//! seeds for that long.

mod bulk;
mod corners;
mod faults;
mod invariants;
mod majority;
mod model;
mod observers;
mod scripted;
#[path = "../support/mod.rs"]
mod support;
mod wakes;
mod world;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{env, panic};

use world::World;

const SEEDS: u64 = 300;
const STEPS: usize = 400;

/// A run that never got these would prove little.
const EXPECTED_ENDINGS: [&str; 18] = [
    "granted",
    "abandoned",
    "undone",
    "timed out",
    "timed out with KEEP",
    "cancelled",
    "DEADLOCK",
    "NOTHELD",
    "TRYAGAIN",
    "WRONGTYPE",
    "confirmed",
    "UNCONFIRMED",
    "NOQUORUM",
    "put off",
    "cut short by a recovery",
    "saw a change",
    "saw no change",
    "lost sight",
];

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

/// Returns how many waits ended in each way.
fn run(seed: u64, verbose: bool) -> BTreeMap<&'static str, u64> {
    let run = || {
        let mut world = World::new(seed, verbose);
        (0..STEPS).for_each(|_| world.step());
        world.drain();
        world.endings
    };
    panic::catch_unwind(run)
        .unwrap_or_else(|_| panic!("seed {seed} failed: replay it with HOLDFAST_SEED={seed}"))
}

#[test]
fn the_engine_agrees_with_the_model_and_every_queue_drains() {
    if let Some(seed) = setting("HOLDFAST_SEED") {
        run(seed, true);
        return;
    }
    let seeds: Box<dyn Iterator<Item = u64>> = match setting("HOLDFAST_SOAK_SECONDS") {
        Some(seconds) => {
            let end = Instant::now() + Duration::from_secs(seconds);
            Box::new((rand::random::<u32>().into()..).take_while(move |_| Instant::now() < end))
        }
        None => Box::new(0..SEEDS),
    };
    let (mut runs, mut endings) = (0, BTreeMap::<_, u64>::new());
    for seed in seeds {
        runs += 1;
        run(seed, false)
            .into_iter()
            .for_each(|(ending, count)| *endings.entry(ending).or_default() += count);
    }
    println!("{runs} runs of {STEPS} steps; waits ended: {endings:?}");
    for ending in EXPECTED_ENDINGS {
        assert!(endings.contains_key(ending), "no wait ended as {ending}");
    }
}
