//! Majority mode on three nodes, beside WAIT, etcd and ZooKeeper.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use holdfast_testkit::PATIENCE;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Options;
use crate::load::trio::{DETECTION, LEASE, Trio};
use crate::load::{Client, Endpoint, Load, Outcome, PEER_TRIOS, Protocol, block_on};
use crate::product::Product;
use crate::report::{Bound, Report, Table, thousands};
use crate::stats::{Samples, paired_rounds};

const CONNECTIONS: usize = 50;
const ATTEMPT_EVERY: Duration = Duration::from_millis(20);
/// Older attempts are dropped, or they would crowd a node as it recovers.
const ATTEMPT_FOR: Duration = Duration::from_millis(500);

/// Each row, its protocol, and whether majority mode is on.
const WAYS: [(&str, Protocol, bool); 5] = [
    ("Majority mode", Protocol::Holdfast, true),
    ("Mode off, `WAIT 1`", Protocol::HoldfastConfirmed, false),
    ("Mode off", Protocol::Holdfast, false),
    ("Majority mode, bare socket", Protocol::HoldfastBare, true),
    ("Mode off, bare socket", Protocol::HoldfastBare, false),
];

pub fn run(options: &Options, products: &[Product]) -> Result<Report> {
    let (rounds, trials) = (options.size(7), options.size(5));
    let load = |clients| Load {
        clients,
        locks: clients,
        hold: Duration::ZERO,
        duration: options.duration(400),
        lease: LEASE,
    };
    let mut report = Report::new();
    let mut speeds = Table::new(
        format!("Three nodes, as the median of {rounds} rounds:"),
        "",
    );
    let caption = format!(
        "Seconds without a grant after kill -9 of the leader, with a detection timeout of {DETECTION:?}, in {trials} trials:"
    );
    let mut outages = Table::new(caption, "");
    for product in products {
        let mut trio = Trio::holdfast(product);
        let mut measure = |load: Load, figure: fn(&Outcome) -> f64| {
            paired_rounds(rounds, &mut { WAYS }, |&mut (_, protocol, majority)| {
                trio.set_majority_mode(majority);
                trio.leader.endpoint.protocol = protocol;
                figure(&load.run(&trio.leader).expect("every call succeeds"))
            })
        };
        let (rates, latencies) = (measure(load(CONNECTIONS), rate), measure(load(1), latency));
        drop(trio);
        for (way, (name, ..)) in WAYS.iter().enumerate() {
            let row = format!("{name}, {}", product.name);
            tabulate_speed(&mut speeds, &row, &rates[way], &latencies[way]);
        }
        let ratio = |samples: &[Samples]| samples[0].over(&samples[1]).median();
        let claim = "Grants a second, over acquire then `WAIT 1`";
        report.target(claim, &product.name, ratio(&rates), Bound::AtLeast(1.3));
        let share = rates[3].over(&rates[4]).median();
        let claim = "Grants a second on bare sockets, over those with the mode off";
        report.target(claim, &product.name, share, Bound::AtLeast(0.75));
        let claim = "Median latency, over acquire then `WAIT 1`";
        report.target(claim, &product.name, ratio(&latencies), Bound::AtMost(1.0));

        let trial = |_| {
            let trio = Trio::holdfast(product);
            let _sentinels = trio.start_sentinels(product);
            kill_the_leader(trio, load(1))
        };
        let row = format!("Majority mode with Sentinel, {}", product.name);
        tabulate_outage(
            &mut outages,
            &row,
            &(0..trials).map(trial).collect::<Result<_>>()?,
        );
    }
    for start in PEER_TRIOS {
        let trio = start()?;
        let row = trio.leader.label.clone();
        // Their clients hold a session for the whole run, which they do not renew.
        let run = |load| {
            Load {
                lease: PATIENCE,
                ..load
            }
            .run(&trio.leader)
        };
        // ZooKeeper is slow until the JVM has compiled it.
        run(Load {
            duration: options.duration(12_000),
            ..load(CONNECTIONS)
        })?;
        let measure = |load, figure: fn(&Outcome) -> f64| {
            (0..rounds)
                .map(|_| Ok(figure(&run(load)?)))
                .collect::<Result<Samples>>()
        };
        let (rates, latencies) = (
            measure(load(CONNECTIONS), rate)?,
            measure(load(1), latency)?,
        );
        tabulate_speed(
            &mut speeds,
            &format!("{row}, writing to disk"),
            &rates,
            &latencies,
        );
        drop(trio);
        let seconds = (0..trials).map(|_| kill_the_leader(start()?, load(1)));
        tabulate_outage(&mut outages, &row, &seconds.collect::<Result<_>>()?);
    }
    report.tables = vec![speeds, outages];
    Ok(report)
}

fn rate(outcome: &Outcome) -> f64 {
    outcome.grants_a_second
}

fn latency(outcome: &Outcome) -> f64 {
    outcome.acquires_ms.median() * 1e3
}

fn tabulate_speed(table: &mut Table, row: &str, rates: &Samples, latencies: &Samples) {
    let column = format!("Grants a second, {CONNECTIONS} connections");
    table.set(row, &column, thousands(rates.median()));
    table.set(
        row,
        "Median µs to acquire, 1 connection",
        thousands(latencies.median()),
    );
}

fn tabulate_outage(table: &mut Table, row: &str, seconds: &Samples) {
    table.set(row, "Median", format!("{:.2}", seconds.median()));
    table.set(row, "Worst", format!("{:.2}", seconds.max()));
}

/// The seconds until either survivor grants. New clients keep coming, each for a lock of its own,
/// so that no library's timeout or back-off is part of the figure.
fn kill_the_leader(trio: Trio, warm_up: Load) -> Result<f64> {
    let Trio { leader, followers } = trio;
    warm_up.run(&leader)?;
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
    Client::connect(endpoint, lock, LEASE)
        .await?
        .acquire()
        .await?;
    Ok(Instant::now())
}
