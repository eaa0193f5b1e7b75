//! One timer for all of a client's grants. It does no I/O, so no server can delay the news of a loss.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use event_listener::Event;

use super::lease::Moment;
use crate::io::driver::Driver;

/// The clocks are read at least this often, because a timer does not count a suspend.
const LONGEST_NAP: Duration = Duration::from_secs(1);

pub trait Watched: Send + Sync {
    /// Does what is due, and sets the next alarm.
    fn wake(self: Arc<Self>);
}

/// Its time, and a number that makes it unique.
pub type Alarm = (Instant, u64);

#[derive(Default)]
pub struct Watchdog {
    state: Mutex<State>,
    earlier_alarm: Event,
}

#[derive(Default)]
struct State {
    alarms: BTreeMap<Alarm, Arc<dyn Watched>>,
    count: u64,
    /// `None` if the timer is not running.
    wakes_at: Option<Instant>,
}

impl Watchdog {
    pub fn set(
        self: &Arc<Self>,
        driver: &Arc<dyn Driver>,
        at: Instant,
        grant: Arc<dyn Watched>,
    ) -> Alarm {
        let mut state = self.state();
        state.count += 1;
        let (alarm, wakes_at) = ((at, state.count), state.wakes_at);
        state.alarms.insert(alarm, grant);
        state.wakes_at = Some(at.min(wakes_at.unwrap_or_else(|| Instant::now() + LONGEST_NAP)));
        drop(state);
        match wakes_at {
            None => driver.spawn(Box::pin(
                Arc::clone(self).run(Arc::clone(driver), Moment::now()),
            )),
            Some(later) if at < later => drop(self.earlier_alarm.notify(1)),
            Some(_) => {}
        }
        alarm
    }

    /// The timer sleeps on, so a run of short holds never has to wake or start it.
    pub fn cancel(&self, alarm: Alarm) {
        self.state().alarms.remove(&alarm);
    }

    async fn run(self: Arc<Self>, driver: Arc<dyn Driver>, mut in_step_at: Moment) {
        loop {
            let earlier_alarm = self.earlier_alarm.listen();
            let wakes_at = self.state().wakes_at.expect("only the timer stops itself");
            driver.wait(earlier_alarm, wakes_at).await;

            // After a suspend, any alarm may be due.
            let was_suspended =
                in_step_at.monotonic - in_step_at.instant() > Duration::from_millis(10);
            in_step_at = Moment::now();
            let due = {
                let alarms = &mut self.state().alarms;
                let later = (!was_suspended).then(|| alarms.split_off(&(Instant::now(), u64::MAX)));
                mem::replace(alarms, later.unwrap_or_default())
            };
            due.into_values().for_each(Watched::wake);

            let mut state = self.state();
            let next = state.alarms.keys().next().map(|&(at, _)| at);
            state.wakes_at = next.map(|at| at.min(Instant::now() + LONGEST_NAP));
            if next.is_none() {
                return;
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the watchdog never panics")
    }
}
