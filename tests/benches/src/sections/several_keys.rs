//! What LOCK.MACQUIRE costs for each key, and what a request past a limit costs.

use holdfast_testkit::{Connection, args};
use redis::Cmd;

use crate::Options;
use crate::machine::{Core, cpu_micros};
use crate::product::Product;
use crate::recipe::{DEPTH, LEASE_MS, MAX_HOLDERS, Recipe, keys, owner, share, share_all};
use crate::report::{Bound, Report, Table, count};
use crate::stats::paired_rounds;

const MAX_KEYS: usize = 1000;
const REPEATS: usize = 3;
const FULL_KEY: &str = "full";

#[derive(Clone, Copy)]
enum Case {
    Granted { keys: usize },
    TooManyKeys,
    TooManyHolders,
}

pub fn run(options: &Options, products: &[Product]) -> Report {
    let [ten, hundred, most] = [10, 100, MAX_KEYS].map(|keys| Case::Granted { keys });
    let mut cases = [ten, hundred, most, Case::TooManyKeys, Case::TooManyHolders];
    let mut report = Report::new();
    let mut table = Table::new("Server CPU in µs for one request:", "");
    for product in products {
        let cpu = Core::Measured.run(|| {
            let server = product.builder().start();
            let mut c = server.connect();
            // Other keys keep the server's tables from shrinking and growing with each request.
            Recipe::SetDel.acquire_all(&mut c, &keys(1_000_000..1_005_000));
            for owners in Vec::from_iter(0..MAX_HOLDERS).chunks(DEPTH) {
                share_all(&mut c, FULL_KEY, owners, LEASE_MS);
            }
            paired_rounds(options.rounds(), &mut cases, |case| {
                let samples = (0..REPEATS).map(|_| case.measure(server.pid(), &mut c));
                samples.sum::<f64>() / REPEATS as f64
            })
        });
        for (case, samples) in cases.iter().zip(&cpu) {
            table.set(&case.label(), &product.name, samples.spread());
        }
        let mut target =
            |claim, value, most| report.target(claim, &product.name, value, Bound::AtMost(most));
        target(
            "CPU a key, 1,000 keys over 10",
            cpu[2].over(&cpu[0]).median() / 100.0,
            1.25,
        );
        target(
            "Refusing 1,001 keys, over granting 1,000",
            cpu[3].over(&cpu[2]).median(),
            0.5,
        );
    }
    report.tables.push(table);
    report
}

impl Case {
    fn label(self) -> String {
        match self {
            Self::Granted { keys } => format!("`LOCK.MACQUIRE` of {} keys", count(keys)),
            Self::TooManyKeys => format!("Refusing {} keys, with `WAIT`", count(MAX_KEYS + 1)),
            Self::TooManyHolders => {
                format!("Refusing holder {}, with `WAIT`", count(MAX_HOLDERS + 1))
            }
        }
    }

    fn measure(self, pid: u32, c: &mut Connection) -> f64 {
        match self {
            Self::Granted { keys } => grant(pid, c, keys),
            Self::TooManyKeys => refuse(pid, c, acquire_all(&keys(0..MAX_KEYS + 1))),
            Self::TooManyHolders => refuse(pid, c, share(FULL_KEY, &owner(MAX_HOLDERS), LEASE_MS)),
        }
    }
}

fn acquire_all(keys: &[String]) -> Cmd {
    args!["LOCK.MACQUIRE", keys.len(), keys, owner(0), LEASE_MS]
}

/// Every size takes the same keys in one write, so that the socket's cost favours none.
fn grant(pid: u32, c: &mut Connection, keys_a_request: usize) -> f64 {
    let keys = keys(0..MAX_KEYS);
    let micros = cpu_micros(pid, || {
        for reply in c.pipeline(keys.chunks(keys_a_request).map(acquire_all)) {
            assert_eq!(reply.grants().len(), keys_a_request);
        }
    });
    Recipe::Holdfast.release_all(c, &keys, &[0; MAX_KEYS]);
    micros / (MAX_KEYS / keys_a_request) as f64
}

fn refuse(pid: u32, c: &mut Connection, mut request: Cmd) -> f64 {
    request.arg("WAIT").arg(LEASE_MS);
    cpu_micros(pid, || {
        c.call(request).expect_error("ERR");
    })
}
