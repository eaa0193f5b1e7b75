//! Majority mode on three nodes, beside WAIT, etcd and ZooKeeper.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use holdfast_testkit::PATIENCE;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Options;
use crate::load::trio::{DETECTION, LEASE, Trio};
use crate::load::{Client, Endpoint, LONG_LEASE, Load, PEER_TRIOS, Protocol, block_on};
use crate::product::Product;
use crate::stats::{Samples, paired_rounds};
use crate::table::{Table, thousands};

const CONNECTIONS: usize = 50;
const ATTEMPT_EVERY: Duration = Duration::from_millis(20);
/// Older attempts are dropped, or they would crowd a node as it recovers.
const ATTEMPT_FOR: Duration = Duration::from_millis(500);

const RATE: &str = "Grants a second, 50 connections";
const LATENCY: &str = "Median µs to acquire, 1 connection";

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let mut tables = speeds(options, products)?;
    tables.push(outages(options, products)?);
    Ok(tables)
}

/// Each client has a lock of its own.
fn load(clients: usize, lease: Duration) -> Load {
    Load {
        clients,
        locks: clients,
        hold: Duration::ZERO,
        duration: Duration::from_millis(400),
        lease,
    }
}

fn speeds(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let rounds = options.rounds_or(5);
    let mut table = Table::new(format!("Three nodes, as the median of {rounds} rounds:"));
    let mut ratios = Table::new("The other build in majority mode, as a ratio to this one:");
    for product in products {
        let on = Trio::majority(product.builder());
        let off = Trio::replicated(product.builder());
        let other = options.against.as_ref();
        let other = other.map(|module| Trio::majority(product.builder().module(module)));
        let mut rows = vec![
            ("Majority mode", &on, Protocol::Holdfast),
            ("Mode off, `WAIT 1`", &off, Protocol::HoldfastConfirmed),
            ("Mode off", &off, Protocol::Holdfast),
        ];
        if let Some(other) = &other {
            rows.push(("The other build", other, Protocol::Holdfast));
        }
        let endpoints = rows.iter().map(|&(_, trio, protocol)| Endpoint {
            protocol,
            ..trio.leader.endpoint
        });
        let speeds = Speed::measure(rounds, endpoints.collect(), LEASE)?;
        for ((name, ..), speed) in rows.iter().zip(&speeds) {
            speed.tabulate(&mut table, &format!("{name}, {}", product.name));
        }
        if let [this, _, _, other] = &speeds[..] {
            ratios.set(&product.name, RATE, other.rates.over(&this.rates).spread());
            let latencies = other.latencies.over(&this.latencies);
            ratios.set(&product.name, LATENCY, latencies.spread());
        }
    }
    for start in PEER_TRIOS {
        let trio = start()?;
        // ZooKeeper is slow until the JVM has compiled it.
        let mut warm_up = load(CONNECTIONS, LONG_LEASE);
        warm_up.duration = Duration::from_secs(10);
        warm_up.run(trio.leader.endpoint)?;
        let row = format!("{}, writing to disk", trio.leader.label);
        Speed::measure(rounds, vec![trio.leader.endpoint], LONG_LEASE)?[0]
            .tabulate(&mut table, &row);
    }
    Ok(vec![table, ratios])
}

struct Speed {
    rates: Samples,
    latencies: Samples,
}

impl Speed {
    fn measure(rounds: usize, mut endpoints: Vec<Endpoint>, lease: Duration) -> Result<Vec<Self>> {
        let results = paired_rounds(rounds, &mut endpoints, |&mut endpoint| {
            let rate = load(CONNECTIONS, lease).run(endpoint)?.grants_a_second;
            let alone = load(1, lease).run(endpoint)?;
            Ok((rate, alone.acquires_ms.median() * 1e3))
        })?;
        let speed = |rounds: Vec<(f64, f64)>| Self {
            rates: rounds.iter().map(|&(rate, _)| rate).collect(),
            latencies: rounds.iter().map(|&(_, latency)| latency).collect(),
        };
        Ok(results.into_iter().map(speed).collect())
    }

    fn tabulate(&self, table: &mut Table, row: &str) {
        table.set(row, RATE, thousands(self.rates.median()));
        table.set(row, LATENCY, thousands(self.latencies.median()));
    }
}

/// Sentinel's timing hardly depends on the server's version, so only the first product is used.
fn outages(options: &Options, products: &[Product]) -> Result<Table> {
    let (product, trials) = (&products[0], options.rounds_or(5));
    let mut table = Table::new(format!(
        "Seconds without a grant after kill -9 of the leader, with a detection timeout of {DETECTION:?}, in {trials} trials:"
    ));
    let mut tabulate = |row: &str, seconds: Samples| {
        table.set(row, "Median", format!("{:.2}", seconds.median()));
        table.set(row, "Worst", format!("{:.2}", seconds.max()));
    };
    let seconds = (0..trials).map(|_| {
        let trio = Trio::majority(product.builder());
        let _sentinels = trio.start_sentinels(product);
        kill_the_leader(trio)
    });
    let row = format!("Majority mode with Sentinel, {}", product.name);
    tabulate(&row, seconds.collect::<Result<_>>()?);
    for start in PEER_TRIOS {
        let (mut row, mut seconds) = (String::new(), Samples::default());
        for _ in 0..trials {
            let trio = start()?;
            row.clone_from(&trio.leader.label);
            seconds.0.push(kill_the_leader(trio)?);
        }
        tabulate(&row, seconds);
    }
    Ok(table)
}

/// The seconds until either survivor grants. New clients keep coming, each for a lock of its own,
/// so that no library's timeout or back-off is part of the figure.
fn kill_the_leader(trio: Trio) -> Result<f64> {
    let Trio { leader, followers } = trio;
    load(1, LEASE).run(leader.endpoint)?;
    // Out of step with the heartbeats.
    std::thread::sleep(DETECTION.mul_f64(rand::random()));
    let killed_at = Instant::now();
    drop(leader);
    block_on(async {
        let mut attempts = JoinSet::new();
        let mut locks = 1..;
        while killed_at.elapsed() < PATIENCE {
            for (follower, lock) in followers.iter().zip(&mut locks) {
                attempts.spawn_local(timeout(ATTEMPT_FOR, attempt(follower.endpoint, lock)));
            }
            sleep(ATTEMPT_EVERY).await;
            let mut grants = Vec::new();
            while let Some(outcome) = attempts.try_join_next() {
                grants.extend(outcome?.ok().and_then(Result::ok));
            }
            if let Some(first) = grants.into_iter().min() {
                return Ok((first - killed_at).as_secs_f64());
            }
        }
        bail!("no grant within {PATIENCE:?} of the leader's death")
    })
}

async fn attempt(endpoint: Endpoint, lock: usize) -> Result<Instant> {
    let mut client = Client::connect(endpoint, lock, LEASE).await?;
    client.acquire().await?;
    Ok(Instant::now())
}
