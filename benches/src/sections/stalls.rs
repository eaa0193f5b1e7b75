//! How long another client's PING is held up when a crowd comes or goes at once.

use std::ops::Range;
use std::time::{Duration, Instant};

use holdfast_testkit::{Connection, PATIENCE, Server};

use crate::Options;
use crate::machine::Core;
use crate::product::Product;
use crate::recipe::{
    DEPTH, LEASE_MS, MAX_HOLDERS, Recipe, new_grant, owner, share, share_all, wait_for_lock,
};
use crate::report::{Bound, Report, Table, count};
use crate::stats::{Samples, millis};

const KEY: &str = "crowd";
/// The least time for which the PINGs go on after the event.
const WATCH: Duration = Duration::from_millis(400);
/// Deadlines that are meant to be the same differ by less than this.
const BLUR: Duration = Duration::from_millis(5);

/// Stages an event with a crowd of the given size, and returns the longest PING in milliseconds.
type Event = fn(&Server, usize) -> f64;

pub fn run(options: &Options, products: &[Product]) -> Report {
    let (readers, holders) = (options.size(5000), options.size(MAX_HOLDERS));
    let events: [(&str, usize, Event); 4] = [
        ("readers are admitted", readers, readers_are_admitted),
        ("holders lapse, and nobody asks", holders, all_lapse_unseen),
        (
            "holders lapse, and a writer waits",
            holders,
            all_lapse_before_a_writer,
        ),
        (
            "holders lapse but one, which renews",
            holders,
            all_but_one_lapse,
        ),
    ];
    let trials = options.size(5);
    let mut report = Report::new();
    let caption =
        format!("The longest `PING` in ms, as the median and the worst of {trials} trials:");
    let mut table = Table::new(caption, "");
    for product in products {
        let mut measure = |row: &str, size, event: Event| {
            let trial = |_| {
                let server = Core::Measured.run(|| product.builder().start());
                Core::Other.run(|| event(&server, size))
            };
            let longest: Samples = (0..trials).map(trial).collect();
            table.set(
                row,
                &product.name,
                format!("{:.1}, {:.1}", longest.median(), longest.max()),
            );
            longest.max()
        };
        measure("Nothing happens", 0, |server, _| {
            watch(server, Instant::now(), || (), 0)
        });
        for (what, size, event) in events {
            let row = format!("{} {what}", count(size));
            let worst = measure(&row, size, event);
            report.target(
                &format!("{row}: worst ms"),
                &product.name,
                worst,
                Bound::AtMost(20.0),
            );
        }
    }
    report.tables.push(table);
    report
}

/// Sends PING after PING from now on, and calls `act` at `moment`. Stops once [`WATCH`] has passed
/// since then and the lock has `holders_after` holders.
fn watch(server: &Server, moment: Instant, act: impl FnOnce(), holders_after: usize) -> f64 {
    let mut c = server.connect();
    assert_eq!(c.call("PING"), "PONG");
    let (mut act, mut longest) = (Some(act), Duration::ZERO);
    loop {
        if let Some(act) = act.take_if(|_| Instant::now() >= moment) {
            act();
        }
        let sent = Instant::now();
        if act.is_none() && sent > moment + WATCH {
            // This takes the place of a PING, so that no stall can hide behind it.
            let holders = c
                .call(["LOCK.INFO", KEY, "COUNT", "1"])
                .lock_info()
                .holder_count;
            if holders == holders_after as i64 {
                return millis(longest.max(sent.elapsed()));
            }
            assert!(moment.elapsed() < PATIENCE, "still {holders} holders");
        } else {
            assert_eq!(c.call("PING"), "PONG");
        }
        longest = longest.max(sent.elapsed());
    }
}

fn readers_are_admitted(server: &Server, size: usize) -> f64 {
    let mut writer = server.connect();
    new_grant(&writer.call(wait_for_lock(KEY, "writer")));
    let mut readers: Vec<_> = (0..size).map(|_| server.connect()).collect();
    for (number, reader) in readers.iter_mut().enumerate() {
        reader.send(
            &*share(KEY, &owner(number), LEASE_MS)
                .arg("WAIT")
                .arg(LEASE_MS),
        );
    }
    writer.wait_for_waiters(KEY, size as i64);
    let release = Recipe::Holdfast.release(KEY, "writer", 0);
    let longest = watch(server, Instant::now(), || writer.send(release), size);
    assert_eq!(writer.receive(), 0);
    for reader in &mut readers {
        new_grant(&reader.receive());
    }
    longest
}

fn all_lapse_unseen(server: &Server, size: usize) -> f64 {
    let mut c = server.connect();
    let lapse = share_until_one_moment(&mut c, 0..size);
    watch(server, lapse, || (), 0)
}

fn all_lapse_before_a_writer(server: &Server, size: usize) -> f64 {
    let mut writer = server.connect();
    let lapse = share_until_one_moment(&mut writer, 0..size);
    writer.send(wait_for_lock(KEY, "writer"));
    let longest = watch(server, lapse, || (), 1);
    assert_eq!(server.connect().lock_info(KEY).owners(), ["writer"]);
    new_grant(&writer.receive());
    longest
}

fn all_but_one_lapse(server: &Server, size: usize) -> f64 {
    let mut survivor = server.connect();
    let lapse = share_until_one_moment(&mut survivor, 1..size);
    share_all(&mut survivor, KEY, &[0], LEASE_MS);
    let renew = Recipe::Holdfast.renew(KEY, &owner(0), LEASE_MS, 0);
    let longest = watch(server, lapse + BLUR, || survivor.send(renew), 1);
    Recipe::Holdfast.renewed(&survivor.receive(), LEASE_MS);
    longest
}

/// Gives later holders shorter leases, so that all end together. Returns when that will be.
fn share_until_one_moment(c: &mut Connection, owners: Range<usize>) -> Instant {
    let owners = Vec::from_iter(owners);
    let mut allowance = Duration::from_millis(600);
    loop {
        let moment = Instant::now() + allowance;
        let lease_ms = || (moment - Instant::now()).as_millis() as u64;
        for batch in owners.chunks(DEPTH) {
            share_all(c, KEY, batch, lease_ms().max(1));
        }
        if lease_ms() > 50 {
            return moment;
        }
        c.ok("FLUSHALL");
        allowance *= 2;
    }
}
