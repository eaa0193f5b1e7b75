//! Background work, with a bound on its threads and connections.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::io::driver::{Driver, Task};

const WORKERS_IN_A_LANE: usize = 16;

/// Each server has a lane, so that a silent one delays no other's work.
#[derive(Default)]
pub struct Workers(Mutex<HashMap<String, Lane>>);

#[derive(Default)]
struct Lane {
    tasks: VecDeque<Task<'static>>,
    workers: usize,
}

impl Workers {
    pub fn run(self: &Arc<Self>, driver: &dyn Driver, server: String, task: Task<'static>) {
        let mut lanes = self.lanes();
        let lane = lanes.entry(server.clone()).or_default();
        lane.tasks.push_back(task);
        if lane.workers < WORKERS_IN_A_LANE {
            lane.workers += 1;
            let workers = Arc::clone(self);
            drop(lanes);
            driver.spawn(Box::pin(async move {
                while let Some(task) = workers.next(&server) {
                    task.await;
                }
            }));
        }
    }

    /// Without a task, the worker must end.
    fn next(&self, server: &str) -> Option<Task<'static>> {
        let mut lanes = self.lanes();
        let lane = lanes.get_mut(server)?;
        let task = lane.tasks.pop_front();
        lane.workers -= usize::from(task.is_none());
        if lane.workers == 0 {
            lanes.remove(server);
        }
        task
    }

    fn lanes(&self) -> MutexGuard<'_, HashMap<String, Lane>> {
        self.0.lock().expect("the lanes never panic")
    }
}
