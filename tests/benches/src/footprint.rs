//! How much memory a server uses.

use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::{Builder, Server};

use crate::recipe::prepare;

/// Longer than the server keeps an idle client's buffers, and the module a lost waiter's place.
const QUIET: Duration = Duration::from_millis(3500);

/// Starts a server that keeps no records of commands, and does its housekeeping often.
pub fn start(builder: Builder) -> Server {
    let config = "latency-tracking no\nslowlog-log-slower-than -1\nhz 100";
    let server = builder.config(config).start();
    prepare(&server);
    server
}

/// `used_memory`, once the server has stopped shrinking its tables and buffers.
pub fn settled_bytes(server: &Server) -> f64 {
    let (mut least, mut since) = (i64::MAX, Instant::now());
    while since.elapsed() < QUIET {
        sleep(Duration::from_millis(100));
        // A new connection each time, so that the reader's buffers are always the same size.
        let used = server.connect().info_int("used_memory");
        if used < least {
            (least, since) = (used, Instant::now());
        }
    }
    least as f64
}
