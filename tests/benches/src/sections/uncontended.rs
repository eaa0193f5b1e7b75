//! The server's CPU for a lock that nobody else wants.

use std::env;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use holdfast_testkit::{Builder, Connection, Server, args, wait_until};

use crate::Options;
use crate::chart::Chart;
use crate::machine::{Core, cpu_micros};
use crate::product::{Product, start_replica};
use crate::recipe::{self, DEPTH, LEASE_MS, Recipe, keys, new_grant, owner};
use crate::report::{Bound, Report, Table};
use crate::stats::{Samples, paired_rounds};

/// A process keeps its luck in memory layout, so the servers are replaced after this many rounds.
const ROUNDS_A_SITTING: usize = 7;
const OBSERVERS: i64 = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Scenario {
    Pipelined,
    PipelinedReplica,
    PipelinedAof,
    Unpipelined,
    UnpipelinedReplica,
    UnpipelinedAof,
}

impl Scenario {
    fn label(self) -> &'static str {
        match self {
            Self::Pipelined => "Pipelined",
            Self::PipelinedReplica => "Pipelined, replica",
            Self::PipelinedAof => "Pipelined, AOF",
            Self::Unpipelined => "Unpipelined",
            Self::UnpipelinedReplica => "Unpipelined, replica",
            Self::UnpipelinedAof => "Unpipelined, AOF",
        }
    }

    /// Commands to a write, and locks to a sample.
    fn shape(self) -> (usize, usize) {
        match self {
            Self::Pipelined | Self::PipelinedReplica | Self::PipelinedAof => (DEPTH, 4000),
            _ => (1, 400),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Row<'a> {
    Pair(Recipe),
    /// The same commands, sent to the module that makes only the API calls.
    Floor(Recipe),
    /// Holdfast's pair while other keys have waiters, shared holders and a binding.
    PairAmongQueues,
    /// Holdfast's pair while a crowd observes another key.
    PairAmongObservers,
    /// Holdfast's pair with another build of the module.
    PairWith(&'a Path),
    Renew(Recipe),
}

const BASE: Row = Row::Pair(Recipe::SetDel);
const OURS: Row = Row::Pair(Recipe::Holdfast);
const CLIENT: Row = Row::Pair(Recipe::HoldfastClient);
const SCRIPTED_RENEW: Row = Row::Renew(Recipe::SetScript);
const ROWS: [Row; 12] = [
    BASE,
    Row::Pair(Recipe::SetDelex),
    Row::Pair(Recipe::SetDelifeq),
    Row::Floor(Recipe::Holdfast),
    OURS,
    Row::Floor(Recipe::HoldfastClient),
    CLIENT,
    Row::PairAmongQueues,
    Row::PairAmongObservers,
    Row::Pair(Recipe::SetScript),
    SCRIPTED_RENEW,
    Row::Renew(Recipe::HoldfastClient),
];

impl Row<'_> {
    fn recipe(self) -> Recipe {
        match self {
            Self::Pair(recipe) | Self::Floor(recipe) | Self::Renew(recipe) => recipe,
            Self::PairAmongQueues | Self::PairAmongObservers | Self::PairWith(_) => {
                Recipe::Holdfast
            }
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Pair(recipe) => recipe.label(),
            Self::Floor(Recipe::Holdfast) => "The floor",
            Self::Floor(_) => "The floor, with `WAIT`, `HOLDS`, `TOKEN`",
            Self::PairAmongQueues => "Holdfast, other keys contended",
            Self::PairAmongObservers => "Holdfast, 5,000 observers of another key",
            Self::PairWith(_) => "The other build, over Holdfast",
            Self::Renew(Recipe::HoldfastClient) => "`LOCK.RENEW` with `TOKEN`",
            Self::Renew(_) => "Compare-and-`PEXPIRE` script",
        }
    }

    fn server(self, product: &Product) -> Builder {
        match self {
            Self::PairWith(module) => product.builder().module(module),
            Self::Floor(_) => product.builder().module(floor_module()),
            _ => self.recipe().server(product),
        }
    }
}

/// `make bench` builds it beside this program.
fn floor_module() -> PathBuf {
    let program = env::current_exe().expect("this program has a path");
    program.with_file_name("libholdfast_floor.so")
}

/// A row with a server of its own.
struct Contender<'a> {
    row: Row<'a>,
    c: Connection,
    server: Server,
    replica: Option<Server>,
    _bystanders: Vec<Connection>,
}

impl<'a> Contender<'a> {
    fn start(row: Row<'a>, scenario: Scenario, product: &Product) -> Self {
        use Scenario::{PipelinedAof, PipelinedReplica, UnpipelinedAof, UnpipelinedReplica};
        let mut builder = row.server(product);
        if matches!(scenario, PipelinedAof | UnpipelinedAof) {
            builder = builder.config("appendonly yes\nauto-aof-rewrite-percentage 0");
        }
        let server = builder.start();
        let replica = matches!(scenario, PipelinedReplica | UnpipelinedReplica)
            .then(|| start_replica(row.server(product), &server));
        let mut c = server.connect();
        recipe::load_scripts(&mut c);
        // Other keys keep the server's tables from shrinking and growing with each batch.
        Recipe::SetDel.acquire_all(&mut c, &keys(1_000_000..1_001_100));
        let _bystanders = match row {
            Row::PairAmongQueues => contend(&server),
            Row::PairAmongObservers => observe(&server),
            _ => Vec::new(),
        };
        Self {
            row,
            c,
            server,
            replica,
            _bystanders,
        }
    }

    fn wait_for_replica(&self) {
        if let Some(replica) = &self.replica {
            replica.wait_for_sync_with(&self.server);
        }
    }

    /// Microseconds for each lock.
    fn measure(&mut self, keys: &[String], depth: usize) -> f64 {
        let (recipe, pid, c) = (self.row.recipe(), self.server.pid(), &mut self.c);
        let micros = match self.row {
            Row::Renew(_) => renewals(recipe, pid, c, keys, depth),
            _ => cpu_micros(pid, || recipe.cycle(c, keys, depth)),
        };
        micros / keys.len() as f64
    }
}

/// Makes as many renewals as there are keys, on one pipeline's worth of held locks.
fn renewals(recipe: Recipe, pid: u32, c: &mut Connection, keys: &[String], depth: usize) -> f64 {
    let (held, owner) = (&keys[..DEPTH], owner(0));
    let tokens = recipe.acquire_all(c, held);
    // Each pass asks for more, because a renewal that moves no deadline could be cheaper.
    let requests: Vec<_> = (0..keys.len())
        .map(|n| (n % DEPTH, LEASE_MS + 1 + (n / DEPTH) as u64))
        .map(|(n, lease)| (recipe.renew(&held[n], &owner, lease, tokens[n]), lease))
        .collect();
    let micros = cpu_micros(pid, || {
        for batch in requests.chunks(depth) {
            let replies = c.pipeline(batch.iter().map(|(request, _)| request));
            for (reply, (_, lease)) in replies.iter().zip(batch) {
                recipe.renewed(reply, *lease);
            }
        }
    });
    recipe.release_all(c, held, &tokens);
    micros
}

/// Gives each of 20 keys ten shared holders and a waiter, and binds one more to a connection.
fn contend(server: &Server) -> Vec<Connection> {
    let mut c = server.connect();
    new_grant(&c.call(args![
        "LOCK.ACQUIRE",
        "bound",
        owner(0),
        LEASE_MS,
        "EPHEMERAL",
        0
    ]));
    let mut connections = Vec::new();
    for key in keys(2_000_000..2_000_020) {
        for reader in 1..=10 {
            new_grant(&c.call(recipe::share(&key, &owner(reader), LEASE_MS)));
        }
        let mut writer = server.connect();
        writer.send(recipe::wait_for_lock(&key, &owner(0)));
        c.wait_for_waiters(&key, 1);
        connections.push(writer);
    }
    connections.push(c);
    connections
}

fn observe(server: &Server) -> Vec<Connection> {
    let mut c = server.connect();
    new_grant(&c.call(recipe::wait_for_lock("observed", &owner(0))));
    let mut observers: Vec<_> = (0..OBSERVERS).map(|_| server.connect()).collect();
    for observer in &mut observers {
        observer.send(recipe::observe("observed"));
    }
    wait_until("the observers are blocked", || {
        c.info_int("lock_observers") == OBSERVERS
    });
    observers
}

/// Every row's samples in one scenario on one product.
struct Outcome<'a>(Vec<(Row<'a>, Samples)>);

impl<'a> Outcome<'a> {
    fn measure(rows: &[Row<'a>], scenario: Scenario, product: &Product, rounds: usize) -> Self {
        let (depth, locks) = scenario.shape();
        let keys = keys(0..locks);
        let mut all: Vec<_> = rows.iter().map(|&row| (row, Samples::default())).collect();
        for done in (0..rounds).step_by(ROUNDS_A_SITTING) {
            let start = |&row| Contender::start(row, scenario, product);
            let mut contenders: Vec<_> = rows.iter().map(start).collect();
            contenders.iter().for_each(Contender::wait_for_replica);
            let rounds = ROUNDS_A_SITTING.min(rounds - done);
            let sitting = paired_rounds(rounds, &mut contenders, |c| c.measure(&keys, depth));
            // A replica that had dropped out would have made its primary cheaper.
            contenders.iter().for_each(Contender::wait_for_replica);
            for ((_, samples), more) in all.iter_mut().zip(sitting) {
                samples.append(more);
            }
        }
        Self(all)
    }

    fn of(&self, row: Row) -> &Samples {
        let found = self.0.iter().find(|(measured, _)| *measured == row);
        &found.expect("the row was measured").1
    }

    fn ratio(&self, row: Row, base: Row) -> Samples {
        self.of(row).over(self.of(base))
    }

    fn tabulate(&self, table: &mut Table, product: &Product) {
        for &(row, ref samples) in &self.0 {
            let base = match row {
                Row::Renew(_) => SCRIPTED_RENEW,
                Row::PairWith(_) => OURS,
                _ => BASE,
            };
            let text = if row == base {
                format!("*{:.2} µs*", samples.median())
            } else {
                self.ratio(row, base).spread()
            };
            table.set(row.label(), &product.name, text);
        }
    }

    fn judge(&self, report: &mut Report, scenario: Scenario, product: &Product) {
        let mut target = |claim: &str, row, base, bound| {
            let claim = format!("{}: {claim}", scenario.label());
            report.target(&claim, &product.name, self.ratio(row, base).median(), bound);
        };
        let most = Bound::AtMost;
        if scenario == Scenario::Pipelined {
            let [bare, client] = [Recipe::Holdfast, Recipe::HoldfastClient].map(Row::Floor);
            let (contended, observed) = (Row::PairAmongQueues, Row::PairAmongObservers);
            target("Holdfast over the floor", OURS, bare, most(1.05));
            target(
                "the same, as the clients send it",
                CLIENT,
                client,
                most(1.05),
            );
            target(
                "other keys contended, over not",
                contended,
                OURS,
                most(1.05),
            );
            target("another key observed, over not", observed, OURS, most(1.05));
        } else if scenario == Scenario::Unpipelined {
            target("Holdfast over `SET` + `DEL`", OURS, BASE, most(1.06));
        }
    }

    fn draw(&self, chart: &mut Chart, product: &Product) {
        chart.group(&product.name);
        for &(row, _) in &self.0 {
            if let Row::Pair(recipe) = row {
                let ratio = self.ratio(row, BASE).median();
                chart.bar(row.label(), ratio, format!("{ratio:.2}"), recipe.is_ours());
            }
        }
    }
}

pub fn run(options: &Options, products: &[Product]) -> Report {
    let mut report = Report::new();
    let mut chart = Chart::new("Server CPU for a pipelined acquire and release, over SET + DEL");
    for &scenario in &options.scenario {
        let caption = format!("{}, over the row in italics above:", scenario.label());
        let mut table = Table::new(caption, "");
        for product in products {
            let mut rows = ROWS.to_vec();
            rows.extend(options.against.as_deref().map(Row::PairWith));
            rows.retain(|row| row.recipe().runs_on(product));
            // Their thousands of connections take long to open, and one scenario shows the cost.
            rows.retain(|&row| row != Row::PairAmongObservers || scenario == Scenario::Pipelined);
            let outcome =
                Core::Measured.run(|| Outcome::measure(&rows, scenario, product, options.rounds()));
            outcome.tabulate(&mut table, product);
            outcome.judge(&mut report, scenario, product);
            if scenario == Scenario::Pipelined {
                outcome.draw(&mut chart, product);
            }
        }
        report.tables.push(table);
    }
    report.chart = chart.svg().map(|svg| ("uncontended.svg", svg));
    report
}
