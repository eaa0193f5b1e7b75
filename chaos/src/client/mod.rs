//! The clients. Each is a process of its own, so that it can be stopped as a whole, and prints
//! its turns as lines of JSON.

mod fleet;
mod job;
mod router;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde::{Deserialize, Serialize};

pub use fleet::Fleet;

/// Hash tags, one on each of a new cluster's three primaries. Every key starts with one.
pub const TAGS: [&str; 3] = ["{b}", "{c}", "{a}"];

/// The longest lease. It outlasts a failover, or the grace period would have nothing to do.
pub const LEASE_MS: i64 = 3000;

const WORKERS_PER_PROCESS: usize = 4;

/// What a client is told when it starts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Briefing {
    /// The Sentinels' ports; none for a Cluster.
    pub sentinels: Vec<u16>,
    /// For each node, the port by which it is announced and the port by which clients reach it.
    pub doors: Vec<(u16, u16)>,
    /// How many replicas must confirm each grant, re-entry and renewal.
    pub confirmations: usize,
    pub register: u16,
}

/// Works until standard input closes.
pub fn run(briefing: &Briefing) {
    let stop = &AtomicBool::new(false);
    thread::scope(|scope| {
        for number in 0..WORKERS_PER_PROCESS {
            scope.spawn(move || {
                // With both kinds, a partition leaves clients on each side of it.
                let loyal = number % 2 == 0;
                let mut worker = job::Worker::new(briefing, loyal);
                while !stop.load(Ordering::Relaxed) {
                    for turn in worker.take_turn() {
                        println!("{}", serde_json::to_string(&turn).expect("plain data"));
                    }
                }
            });
        }
        io::copy(&mut io::stdin(), &mut io::sink()).expect("standard input is readable");
        stop.store(true, Ordering::Relaxed);
    });
}
