//! Runs jobs side by side.

use std::sync::Mutex;
use std::thread;

/// Starts the jobs in order, `lanes` at a time, and returns their results in the same order.
pub fn side_by_side<Job: Sync, Done: Send>(
    jobs: &[Job],
    lanes: usize,
    work: impl Fn(&Job) -> Done + Sync,
) -> Vec<Done> {
    let mut results = Vec::from_iter(jobs.iter().map(|_| None));
    let queue = Mutex::new(jobs.iter().zip(&mut results));
    let next = || queue.lock().expect("no lane panics in here").next();
    thread::scope(|scope| {
        for _ in 0..lanes {
            scope.spawn(|| {
                while let Some((job, result)) = next() {
                    *result = Some(work(job));
                }
            });
        }
    });
    results.into_iter().flatten().collect()
}
