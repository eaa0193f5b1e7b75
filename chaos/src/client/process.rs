//! A client process: some workers, each on a thread.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::briefing::{Briefing, Workload};
use super::job::Habit::{self, Abandon, Contend, Lead};
use super::worker::Worker;

/// Each worker's habit, and whether it is loyal. With both kinds, a partition leaves clients on
/// each side of it.
fn crew(workload: Workload) -> &'static [(Habit, bool)] {
    match workload {
        Workload::Busy => &[
            (Contend, true),
            (Contend, false),
            (Contend, true),
            (Contend, false),
        ],
        Workload::Paced => &[
            (Contend, true),
            (Contend, false),
            (Abandon, true),
            (Abandon, false),
            (Lead, false),
        ],
    }
}

/// Works until standard input closes.
pub fn run(briefing: &Briefing) {
    let stop = &AtomicBool::new(false);
    thread::scope(|scope| {
        for &(habit, loyal) in crew(briefing.workload) {
            scope.spawn(move || {
                let mut worker = Worker::new(briefing, loyal);
                while !stop.load(Ordering::Relaxed) {
                    for turn in worker.take_turn(habit) {
                        println!("{}", serde_json::to_string(&turn).expect("plain data"));
                    }
                }
            });
        }
        io::copy(&mut io::stdin(), &mut io::sink()).expect("standard input is readable");
        stop.store(true, Ordering::Relaxed);
    });
}
