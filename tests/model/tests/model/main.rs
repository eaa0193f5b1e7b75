//! A group of real nodes and engines, on disks and a network in memory, under seeded faults.
//!
//! `judge` says what is safe, `healing` when grants must resume, and `assumptions` what limits the faults.
//! `history` says what the history must tell afterwards.
//! `rules` shows that each rule is needed, with one of the `stories`.
//!
//! `HOLDFAST_SEED=n` replays one run and prints its transcript. `HOLDFAST_SOAK_SECONDS=s` runs fresh
//! seeds for that long.

mod assumptions;
mod clients;
mod dialer;
mod faults;
mod healing;
mod history;
mod judge;
mod network;
mod plan;
mod rules;
mod server;
mod stories;
#[path = "../../../../core/tests/support/mod.rs"]
mod support;
mod world;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{env, panic};

use rand::prelude::*;

use judge::Violation;
use plan::Plan;
use world::World;

const SEEDS: u64 = 1_000;

/// Runs that never had these would prove little.
const EXPECTED: [&str; 11] = [
    "UNCONFIRMED",
    "NOTHELD in a grace period",
    "clock steps",
    "doubted grants",
    "grace periods",
    "groups that refused",
    "groups that resumed",
    "histories with a gap",
    "members forgotten",
    "power losses",
    "whole histories",
];

fn setting(name: &str) -> Option<u64> {
    let text = env::var(name).ok()?;
    Some((text.parse()).unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn run(seed: u64) -> BTreeMap<&'static str, u64> {
    let run = || {
        let plan = Plan::random(&mut SmallRng::seed_from_u64(!seed));
        let mut world = World::new(plan, seed);
        world.inject_random_faults();
        world.heal();
        world.counts
    };
    panic::catch_unwind(run).unwrap_or_else(|why| {
        let what = why
            .downcast_ref()
            .map_or("see above", |Violation(what)| what);
        panic!("seed {seed} failed ({what}): replay it with HOLDFAST_SEED={seed}")
    })
}

#[test]
fn any_faults_leave_the_locks_safe_and_grants_resume() {
    if let Some(seed) = setting("HOLDFAST_SEED") {
        run(seed);
        return;
    }
    let seeds: Box<dyn Iterator<Item = u64>> = match setting("HOLDFAST_SOAK_SECONDS") {
        Some(seconds) => {
            let end = Instant::now() + Duration::from_secs(seconds);
            Box::new((rand::random::<u32>().into()..).take_while(move |_| Instant::now() < end))
        }
        None => Box::new(0..SEEDS),
    };
    let (mut runs, mut counts) = (0, BTreeMap::<_, u64>::new());
    for seed in seeds {
        runs += 1;
        for (what, count) in run(seed) {
            *counts.entry(what).or_default() += count;
        }
    }
    println!("{runs} runs: {counts:#?}");
    for what in EXPECTED {
        assert!(counts.contains_key(what), "no run had {what}");
    }
}
