//! What recovering many locks costs a primary's other clients.

use std::time::Instant;

use holdfast_testkit::{Builder, FakeClock, Server, args, wait_for_members, wait_until};

use crate::Options;
use crate::crowd::call_each;
use crate::pings::watch;
use crate::product::Product;
use crate::recipe::{LEASE_MS, Recipe, key, owner, prepare};
use crate::stats::Samples;
use crate::table::{Table, thousands};

struct Trial {
    longest_ping_ms: f64,
    seconds: f64,
}

/// Gives a new server this many locks, and makes a primary recover them.
type Event = fn(Builder, usize) -> Trial;

const EVENTS: [(&str, Event); 3] = [
    ("A promotion in a group of three", promote),
    ("A lone server's clock steps past every lease", step_clock),
    ("A lone server's `DEBUG RELOAD`", reload),
];

pub fn run(options: &Options, products: &[Product]) -> Vec<Table> {
    let (locks, trials) = (options.locks.get(), options.rounds_or(1));
    let count = thousands(locks as f64);
    let mut pings = Table::new(format!("The longest `PING` with {count} locks, in ms:"));
    let mut pauses = Table::new("Seconds from the event until the primary grants:");
    for product in products {
        for (row, event) in EVENTS {
            let trials = Vec::from_iter((0..trials).map(|_| event(product.builder(), locks)));
            let worst = |of: fn(&Trial) -> f64| Samples::from_iter(trials.iter().map(of)).max();
            let (ping, pause) = (worst(|it| it.longest_ping_ms), worst(|it| it.seconds));
            pings.set(row, &product.name, format!("{ping:.0}"));
            pauses.set(row, &product.name, format!("{pause:.1}"));
        }
    }
    vec![pings, pauses]
}

/// The replicas come last, because a group confirms a pipeline's acquires one by one.
fn promote(node: Builder, locks: usize) -> Trial {
    let mut primary = start_with_locks(node.clone(), locks);
    let [heir, other] = [(); 2].map(|()| node.clone().replica_of(&primary).start());
    heir.wait_for_sync_with(&primary);
    other.wait_for_sync_with(&primary);
    wait_for_members(&primary, 3);
    primary.kill();
    recover(&heir, locks, || {
        heir.connect().ok("REPLICAOF NO ONE");
        (other.connect()).ok(args!["REPLICAOF", "127.0.0.1", heir.port()]);
    })
}

fn step_clock(node: Builder, locks: usize) -> Trial {
    let clock = FakeClock::new(0);
    let server = start_with_locks(clock.drive(node), locks);
    recover(&server, locks, || {
        clock.set_ms(&server, 2 * LEASE_MS as i64)
    })
}

fn reload(node: Builder, locks: usize) -> Trial {
    // It answers often while it loads, so that the last wait has little of the load in it.
    let node = node.config("loading-process-events-interval-bytes 65536");
    let server = start_with_locks(node.config("enable-debug-command local"), locks);
    recover(&server, locks, || server.connect().ok("DEBUG RELOAD"))
}

fn start_with_locks(node: Builder, locks: usize) -> Server {
    let server = node.start();
    prepare(&server);
    let acquire = |n| Recipe::Holdfast.acquire(&key(n), &owner(n), LEASE_MS);
    call_each(&mut server.connect(), locks, acquire);
    server
}

/// Watches `server` from `cause` until it grants, and checks that it has kept its locks.
fn recover(server: &Server, locks: usize, cause: impl FnOnce() + Send) -> Trial {
    let (mut c, mut seconds) = (server.connect(), 0.0);
    let earlier = c.info_int("lock_recoveries");
    let longest_ping_ms = watch(server, || {
        let began = Instant::now();
        cause();
        wait_until("it has recovered", || {
            c.info_int("lock_recoveries") > earlier && c.info_int("lock_can_grant") == 1
        });
        seconds = began.elapsed().as_secs_f64();
    });
    assert_eq!(c.call("DBSIZE"), locks as i64);
    for n in [0, locks / 2, locks - 1] {
        c.call(args!["LOCK.RENEW", key(n), owner(n), 1]).int();
    }
    Trial {
        longest_ping_ms,
        seconds,
    }
}
