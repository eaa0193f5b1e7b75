//! One timer for all of a client's grants.
//!
//! The timer does no I/O, so a silent server cannot delay the news of a loss.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use event_listener::Event;

use crate::io::driver::Driver;
use crate::rules::schedule::Schedule;

pub trait Alarm: Send + Sync {
    fn ring(self: Arc<Self>);
}

pub struct Scheduler {
    driver: Arc<dyn Driver>,
    ids: AtomicU64,
    state: Mutex<State>,
    earlier_alarm: Event,
}

struct State {
    alarms: Schedule<Arc<dyn Alarm>>,
    /// When the timer next looks at the alarms, or `None` if it is not running.
    wakes_at: Option<Instant>,
}

impl Scheduler {
    pub fn new(driver: Arc<dyn Driver>) -> Self {
        Self {
            driver,
            ids: AtomicU64::new(0),
            state: Mutex::new(State {
                alarms: Schedule::new(),
                wakes_at: None,
            }),
            earlier_alarm: Event::new(),
        }
    }

    pub fn new_id(&self) -> u64 {
        self.ids.fetch_add(1, Ordering::Relaxed)
    }

    pub fn set_alarm(self: &Arc<Self>, id: u64, at: Instant, alarm: Arc<dyn Alarm>) {
        let mut state = self.state();
        state.alarms.set(id, at, alarm);
        if state.wakes_at.is_some_and(|wakes_at| wakes_at <= at) {
            return;
        }
        let is_running = state.wakes_at.replace(at).is_some();
        drop(state);
        if is_running {
            self.earlier_alarm.notify(1);
        } else {
            self.driver.spawn(Box::pin(Arc::clone(self).keep_time()));
        }
    }

    /// The timer sleeps on, so a run of short holds never has to wake or start it.
    pub fn cancel_alarm(&self, id: u64) {
        self.state().alarms.cancel(id);
    }

    async fn keep_time(self: Arc<Self>) {
        loop {
            let earlier_alarm = self.earlier_alarm.listen();
            let take_due = || self.state().alarms.take_due(Instant::now());
            while let Some(alarm) = take_due() {
                alarm.ring();
            }
            let wakes_at = {
                let mut state = self.state();
                // The alarm that started it may be cancelled by now, and the next one is near.
                let promised = state.wakes_at.filter(|&at| at > Instant::now());
                state.wakes_at = state.alarms.earliest().or(promised);
                state.wakes_at
            };
            let Some(wakes_at) = wakes_at else { return };
            self.driver.wait(earlier_alarm, wakes_at).await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the scheduler never panics")
    }
}

#[cfg(test)]
mod tests {
    use std::future;
    use std::task::{Context, Waker};
    use std::time::Duration;

    use event_listener::EventListener;
    use redis::{ConnectionInfo, RedisResult};

    use super::*;
    use crate::io::driver::{Connection, Task};

    /// Keeps each task for the test to run, and never ends a wait.
    #[derive(Default)]
    struct ByHand(Mutex<Vec<Task<'static>>>);

    impl Driver for ByHand {
        fn connect<'a>(
            &'a self,
            _: &'a ConnectionInfo,
            _: Duration,
        ) -> Task<'a, RedisResult<Box<dyn Connection>>> {
            unreachable!("the timer does no I/O")
        }

        fn sleep(&self, _: Duration) -> Task<'_> {
            Box::pin(future::pending())
        }

        fn wait(&self, _: EventListener, _: Instant) -> Task<'_> {
            Box::pin(future::pending())
        }

        fn spawn(&self, task: Task<'static>) {
            self.0.lock().unwrap().push(task);
        }

        fn finish(&self, task: Task<'static>) {
            self.spawn(task);
        }
    }

    impl Alarm for () {
        fn ring(self: Arc<Self>) {}
    }

    #[test]
    fn holds_that_end_before_the_timer_first_looks_start_it_once() {
        let driver = Arc::new(ByHand::default());
        let scheduler = Arc::new(Scheduler::new(driver.clone()));
        let mut timers = Vec::new();
        for id in 0..3 {
            scheduler.set_alarm(id, Instant::now() + Duration::from_secs(3600), Arc::new(()));
            scheduler.cancel_alarm(id);
            for mut timer in driver.0.lock().unwrap().drain(..) {
                _ = timer.as_mut().poll(&mut Context::from_waker(Waker::noop()));
                timers.push(timer);
            }
        }
        assert_eq!(timers.len(), 1);
    }
}
