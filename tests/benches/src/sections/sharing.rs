//! Whether the number of shared holders changes what each one costs.

use holdfast_testkit::{Connection, Server};
use rand::seq::index;

use crate::Options;
use crate::machine::{Core, cpu_micros};
use crate::product::{Product, start_replica};
use crate::recipe::{DEPTH, LEASE_MS, MAX_HOLDERS, Recipe, owner, share_all};
use crate::report::{Bound, Report, Table, count};
use crate::stats::paired_rounds;

const KEY: &str = "shared";
/// Half of the smaller crowd.
const BATCH: usize = 50;
const BATCHES_A_SAMPLE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Acquire,
    Renew,
    Release,
}

pub fn run(options: &Options, products: &[Product]) -> Report {
    const OPERATIONS: [Operation; 3] = [Operation::Acquire, Operation::Renew, Operation::Release];
    let sizes = [2 * BATCH, options.size(MAX_HOLDERS)];
    let [few, many] = sizes.map(count);
    let mut report = Report::new();
    let mut cpu_table = Table::new(
        format!("Server CPU in µs, with {few} → {many} holders:"),
        "",
    );
    let mut bytes_table = Table::new(
        format!("Replicated bytes, with {few} → {many} holders:"),
        "",
    );
    for product in products {
        let mut target = |operation, what, ratio, most| {
            let claim = format!("{operation:?}: {what}, {many} over {few}");
            report.target(&claim, &product.name, ratio, Bound::AtMost(most));
        };
        Core::Measured.run(|| {
            let mut locks = sizes.map(|holders| SharedLock::fill(product, holders));
            for operation in OPERATIONS {
                let cpu = paired_rounds(options.rounds(), &mut locks, |lock| lock.cpu(operation));
                let row = format!("{operation:?}");
                let ratio = super::compare(&mut cpu_table, &row, product, &cpu[0], &cpu[1]);
                target(operation, "CPU", ratio, 2.0);
            }
            let _replicas = locks.each_ref().map(|lock| lock.replicate(product));
            for operation in OPERATIONS {
                let [before, after] = locks.each_mut().map(|lock| lock.bytes(operation));
                let text = format!("{before:.1} → {after:.1}");
                bytes_table.set(&format!("{operation:?}"), &product.name, text);
                target(operation, "bytes", after / before, 1.0);
            }
        });
    }
    report.tables = vec![cpu_table, bytes_table];
    report
}

struct SharedLock {
    holders: usize,
    c: Connection,
    server: Server,
}

impl SharedLock {
    fn fill(product: &Product, holders: usize) -> Self {
        // The primary's pings would count as replicated bytes.
        let server = product
            .builder()
            .config("repl-ping-replica-period 3600")
            .start();
        let mut c = server.connect();
        for owners in Vec::from_iter(0..holders).chunks(DEPTH) {
            share_all(&mut c, KEY, owners, LEASE_MS);
        }
        Self { holders, c, server }
    }

    fn replicate(&self, product: &Product) -> Server {
        let replica = start_replica(product.builder(), &self.server);
        replica.wait_for_sync_with(&self.server);
        // The first write after a sync also replicates a SELECT.
        Recipe::Holdfast.cycle(&mut self.server.connect(), &["first".to_owned()], 1);
        replica
    }

    fn cpu(&mut self, operation: Operation) -> f64 {
        let pid = self.server.pid();
        self.mean(operation, |c, work| cpu_micros(pid, || work(c)))
    }

    fn bytes(&mut self, operation: Operation) -> f64 {
        self.mean(operation, |c, work| {
            let before = c.info_int("master_repl_offset");
            work(c);
            (c.info_int("master_repl_offset") - before) as f64
        })
    }

    /// Holders picked at random renew, release and come back. `meter` watches one of the three.
    fn mean(
        &mut self,
        watched: Operation,
        meter: impl Fn(&mut Connection, &dyn Fn(&mut Connection)) -> f64,
    ) -> f64 {
        let pick = || index::sample(&mut rand::rng(), self.holders, BATCH).into_vec();
        let mut total = 0.0;
        for _ in 0..BATCHES_A_SAMPLE {
            let (renewing, leaving) = (pick(), pick());
            for (operation, owners) in [
                (Operation::Renew, &renewing),
                (Operation::Release, &leaving),
                (Operation::Acquire, &leaving),
            ] {
                let cost = meter(&mut self.c, &|c| operation.apply(c, owners));
                if operation == watched {
                    total += cost;
                }
            }
        }
        total / (BATCHES_A_SAMPLE * BATCH) as f64
    }
}

impl Operation {
    fn apply(self, c: &mut Connection, numbers: &[usize]) {
        let (ours, owners) = (
            Recipe::Holdfast,
            numbers.iter().map(|&number| owner(number)),
        );
        match self {
            Self::Acquire => share_all(c, KEY, numbers, LEASE_MS),
            Self::Renew => {
                let replies = c.pipeline(owners.map(|owner| ours.renew(KEY, &owner, LEASE_MS, 0)));
                replies
                    .iter()
                    .for_each(|reply| ours.renewed(reply, LEASE_MS));
            }
            Self::Release => {
                let replies = c.pipeline(owners.map(|owner| ours.release(KEY, &owner, 0)));
                replies.iter().for_each(|reply| ours.released(reply));
            }
        }
    }
}
