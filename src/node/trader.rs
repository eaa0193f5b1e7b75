//! The thread by which a replica trades history with its primary. It has a connection of its own, so
//! that no confirmation waits for it.

use std::thread;
use std::time::{Duration, Instant};

use holdfast_core::journal::history::{Moment, trade};

use super::connection::{Connection, Credentials};
use super::{archive, shared};
use crate::settings;

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// The primary that the node follows, if it does.
type Primary = fn() -> Option<((String, u16), Credentials)>;

/// It trades after each new table. The primary may be trading for the same chapters with another
/// replica, or the trade may fail, so it tries again ever more seldom.
pub(super) fn start(primary: Primary) {
    let (mut traded_for, mut due, mut pause) = (None, Instant::now(), LOOK_EVERY);
    shared::spawn("lock-trade", move || {
        thread::sleep(LOOK_EVERY);
        let since = shared::with(|node| node.unbroken_since()).flatten();
        let (Some(since), Some(((host, port), credentials))) = (since, primary()) else {
            return;
        };
        if traded_for.replace(since) != Some(since) {
            (due, pause) = (Instant::now(), LOOK_EVERY);
        }
        if due <= Instant::now() && settings::history_bytes() > 0 {
            trade((&host, port), &credentials, since);
            pause *= 4;
            due = Instant::now() + pause;
        }
    });
}

/// A failure needs no report: `LOCK.HISTORY` says how far back the history is whole.
fn trade(address: (&str, u16), credentials: &Credentials, since: Moment) -> Option<()> {
    let archive = archive::get()?;
    let mut offer = trade::begin(archive, since);
    let mut connection = Connection::open(address, credentials, |_| Ok(())).ok()?;
    loop {
        let reply = connection
            .call(&[b"LOCK.FOLLOW", b"HISTORY", &offer])
            .ok()?;
        let next = trade::answer(archive, None, &reply).ok()?;
        if next.is_empty {
            return Some(());
        }
        offer = next.bytes;
    }
}
