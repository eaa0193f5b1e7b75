//! Renewals that are due. Each server has a lane, so that a silent one delays no other's.

use std::collections::{HashMap, VecDeque};

/// Each worker uses one connection.
const WORKERS_A_LANE: usize = 4;
const JOBS_AT_ONCE: usize = 16;

/// Invariant: every lane has a worker.
pub struct Lanes<T>(HashMap<String, Lane<T>>);

struct Lane<T> {
    jobs: VecDeque<T>,
    workers: usize,
}

impl<T> Lanes<T> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    /// Adds a job, and tells whether the caller is to start another worker for the lane.
    pub fn push(&mut self, server: &str, job: T) -> bool {
        let (jobs, workers) = Default::default();
        let lane = (self.0.entry(server.to_owned())).or_insert(Lane { jobs, workers });
        lane.jobs.push_back(job);
        let has_room = lane.workers < WORKERS_A_LANE;
        lane.workers += usize::from(has_room);
        has_room
    }

    /// A worker's next jobs. Without any, the worker must end.
    pub fn next(&mut self, server: &str) -> Option<Vec<T>> {
        let lane = self.0.get_mut(server)?;
        let jobs = Vec::from_iter(lane.jobs.drain(..JOBS_AT_ONCE.min(lane.jobs.len())));
        lane.workers -= usize::from(jobs.is_empty());
        if lane.workers == 0 {
            self.0.remove(server);
        }
        (!jobs.is_empty()).then_some(jobs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_lane_gets_no_more_workers_and_takes_none_from_another() {
        let mut lanes = Lanes::new();
        assert_eq!((0..100).filter(|&job| lanes.push("a", job)).count(), 4);
        assert!(lanes.push("b", 100));
        assert!(std::iter::from_fn(|| lanes.next("a")).flatten().eq(0..100));
        assert!(lanes.push("a", 101), "one of its workers has ended");
        assert_eq!((lanes.next("b"), lanes.next("b")), (Some(vec![100]), None));
        assert!(!lanes.0.contains_key("b"));
    }
}
