//! How long a server keeps a bystander waiting.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use holdfast_testkit::Server;

use crate::stats::millis;

/// The longest of the PINGs that are sent while `event` runs, and shortly after, in milliseconds.
///
/// The event shares the PINGs' core, so it should leave the reading of many replies for later.
pub fn watch(server: &Server, event: impl FnOnce() + Send) -> f64 {
    let mut c = server.connect();
    thread::scope(|scope| {
        let event = scope.spawn(|| {
            sleep(Duration::from_millis(20));
            event();
            // To meet work that the server has put off.
            sleep(Duration::from_millis(200));
        });
        let mut longest = Duration::ZERO;
        while !event.is_finished() {
            let sent = Instant::now();
            assert_eq!(c.call("PING"), "PONG");
            longest = longest.max(sent.elapsed());
        }
        millis(longest)
    })
}
