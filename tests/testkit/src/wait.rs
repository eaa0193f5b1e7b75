//! Waiting on conditions.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything may take. Generous, because only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `condition` holds, and panics with `what` after [`PATIENCE`].
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    wait_until_within(PATIENCE, what, condition);
}

/// [`wait_until`] with a limit of the caller's.
#[track_caller]
pub fn wait_until_within(limit: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    poll(limit, what, || condition().then_some(()));
}

/// Polls until `probe` finds something, and returns it.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(PATIENCE, what, probe)
}

#[track_caller]
fn poll<T>(limit: Duration, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(1);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(
            start.elapsed() < limit,
            "gave up after {limit:?} waiting until {what}"
        );
        sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(20));
    }
}
