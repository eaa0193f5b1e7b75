//! How long bulk work holds up a client that has nothing to do with it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use holdfast_testkit::{Connection, Request, Server, args, wait_until};
use redis::Cmd;

use crate::Options;
use crate::crowd::{Crowd, call_each, wait_for_blocked};
use crate::machine::Core;
use crate::pings::watch;
use crate::product::Product;
use crate::recipe::{LEASE_MS, key, new_grant, owner, prepare, wait_for_lock};
use crate::stats::Samples;
use crate::table::Table;

const KEY: &str = "crowd";
/// The most that one key can have.
const HOLDERS: usize = 100_000;
const WAITERS: usize = 5000;
const LONGEST_MS: f64 = 50.0;

/// Stages bulk work, checks how it ended, and returns the longest PING in milliseconds.
type Event = fn(&Server) -> f64;

/// The module splits this work. The run fails if it stalls past `LONGEST_MS` in every trial.
const SPLIT_EVENTS: [(&str, Event); 4] = [
    ("Nothing happens", |server| watch(server, || ())),
    ("100,000 holders lapse, and a writer waits", lapse),
    ("A client with 100,000 ephemeral locks goes", close),
    ("5,000 readers are admitted", admit_readers),
];

const OTHER_EVENTS: [(&str, Event); 3] = [
    ("`LOCK.INFO` lists 100,000 holders", list_holders),
    ("5,000 waiters disconnect", disconnect),
    ("`DEL` of a lock with 100,000 ephemeral readers", delete),
];

pub fn run(options: &Options, products: &[Product]) -> Result<Table> {
    let trials = options.rounds_or(2);
    let mut table = Table::new(
        "stalls",
        format!("The longest `PING` of {trials} trials, in ms:"),
    );
    for product in products {
        let split = SPLIT_EVENTS.map(|it| (it, LONGEST_MS));
        let others = OTHER_EVENTS.map(|it| (it, f64::INFINITY));
        for ((row, event), limit) in split.into_iter().chain(others) {
            let trial = |_| {
                let server = Core::Measured.run(|| product.builder().start());
                prepare(&server);
                Core::Other.run(|| event(&server))
            };
            let pings = Samples::from_iter((0..trials).map(trial));
            let (name, least) = (&product.name, pings.quantile(0.0));
            ensure!(least <= limit, "{name}: {row}: {least:.0} ms");
            table.set(row, name, format!("{:.0}", pings.max()));
        }
    }
    Ok(table)
}

/// Watches one command until its reply begins to arrive. The caller reads that.
fn watch_call(server: &Server, c: &mut Connection, request: impl Request + Send) -> f64 {
    watch(server, || {
        c.send(request);
        wait_until("the reply has come", || c.has_input());
    })
}

fn share(number: usize, lease_ms: u64) -> Cmd {
    args!["LOCK.ACQUIRE", KEY, owner(number), lease_ms, "SHARED"]
}

/// All the leases end together, and late enough for a slow machine to have granted them.
fn lapse(server: &Server) -> f64 {
    let (mut c, end) = (server.connect(), Instant::now() + Duration::from_secs(5));
    let ms_left = || (end - Instant::now()).as_millis() as u64;
    call_each(&mut c, HOLDERS, |n| share(n, ms_left()));
    let longest = watch_call(server, &mut c, wait_for_lock(KEY, "writer"));
    new_grant(&c.receive());
    longest
}

fn close(server: &Server) -> f64 {
    let (mut holder, mut c) = (server.connect(), server.connect());
    let acquire = |n| args!["LOCK.ACQUIRE", key(n), owner(n), LEASE_MS, "EPHEMERAL", 0];
    call_each(&mut holder, HOLDERS, acquire);
    watch(server, || {
        drop(holder);
        wait_until("the keys have gone", || c.call("DBSIZE") == 0);
    })
}

fn delete(server: &Server) -> f64 {
    let mut c = server.connect();
    let bind = |n| share(n, LEASE_MS).arg("EPHEMERAL").arg(0).clone();
    call_each(&mut c, HOLDERS, bind);
    watch_call(server, &mut c, ["DEL", KEY])
}

fn list_holders(server: &Server) -> f64 {
    let mut c = server.connect();
    call_each(&mut c, HOLDERS, |n| share(n, LEASE_MS));
    let longest = watch_call(server, &mut c, args!["LOCK.INFO", KEY, "COUNT", HOLDERS]);
    assert_eq!(c.receive().field("holders").items().len(), HOLDERS);
    longest
}

fn block_readers(server: &Server) -> Crowd {
    new_grant(&server.connect().call(wait_for_lock(KEY, "writer")));
    let mut crowd = Crowd::connect(server, WAITERS);
    let read = |n| wait_for_lock(KEY, &owner(n)).arg("SHARED").clone();
    crowd.block(server, read);
    crowd
}

fn admit_readers(server: &Server) -> f64 {
    let mut crowd = block_readers(server);
    let longest = watch(server, || {
        assert_eq!(server.connect().call(["LOCK.RELEASE", KEY, "writer"]), 0);
        wait_for_blocked(server, 0);
    });
    crowd.expect(new_grant);
    longest
}

fn disconnect(server: &Server) -> f64 {
    let crowd = block_readers(server);
    watch(server, || {
        drop(crowd);
        wait_for_blocked(server, 0);
        // A waiter's place is kept for this long, and removing it is work too.
        sleep(Duration::from_secs(2));
    })
}
