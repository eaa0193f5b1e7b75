//! A server's CPU for an acquire and a release that nobody contends.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use holdfast_testkit::{Builder, Server};

use crate::crowd::call_each;
use crate::machine::{Core, CpuMicros};
use crate::recipe::{LEASE_MS, Recipe, key, owner, prepare};
use crate::stats::paired_rounds;

/// The servers take turns at this many pairs, so that a change in the machine's speed hits them all.
const TURN: usize = 4000;
/// The pairs' keys are numbered from here, above those that stay held.
const FIRST_KEY: usize = 90_000_000;
/// The journal is synced and folded within about a second. The history is written by the folds.
const JOURNAL_CATCHES_UP: Duration = Duration::from_millis(1500);

/// Starts a server on the measured core, and takes `held` locks there, numbered from 0.
pub fn start(node: Builder, recipe: Recipe, held: usize) -> (Recipe, Server) {
    let server = Core::Measured.run(|| node.start());
    prepare(&server);
    let acquire = |n| recipe.acquire(&key(n), &owner(n), LEASE_MS);
    call_each(&mut server.connect(), held, acquire);
    (recipe, server)
}

/// Each server's CPU for a pair, over about `pairs` of them, with `depth` commands to a write.
/// Half as many pairs come first, and are not counted.
pub fn measure(servers: &[(Recipe, Server)], pairs: usize, depth: usize) -> Result<Vec<CpuMicros>> {
    let mut clients = Vec::from_iter(servers.iter().map(|(recipe, it)| (recipe, it.connect())));
    let mut used_after = |turns: usize| -> Result<Vec<CpuMicros>> {
        // It adds a round of its own.
        paired_rounds(turns - 1, &mut clients, |(recipe, c)| {
            recipe.cycle(c, FIRST_KEY..FIRST_KEY + TURN, depth);
            Ok(())
        })?;
        sleep(JOURNAL_CATCHES_UP);
        Ok((servers.iter().map(|(_, it)| CpuMicros::of(it.pid()))).collect())
    };
    let turns = pairs.div_ceil(TURN);
    let before = Core::Measured.run(|| used_after(turns.div_ceil(2)))?;
    let after = Core::Measured.run(|| used_after(turns))?;
    let pairs = (turns * TURN) as f64;
    let for_a_pair = |(after, before): (&CpuMicros, CpuMicros)| CpuMicros {
        all: (after.all - before.all) / pairs,
        main_thread: (after.main_thread - before.main_thread) / pairs,
    };
    Ok(after.iter().zip(before).map(for_a_pair).collect())
}
