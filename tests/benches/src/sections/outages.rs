//! The time without a grant when the leader of three nodes dies, beside etcd and ZooKeeper.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use holdfast_testkit::PATIENCE;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Options;
use crate::load::trio::{DETECTION, LEASE, Trio};
use crate::load::{Client, Endpoint, Load, PEER_TRIOS, block_on};
use crate::product::Product;
use crate::stats::Samples;
use crate::table::Table;

const ATTEMPT_EVERY: Duration = Duration::from_millis(20);
/// Older attempts are dropped, or they would crowd a node as it recovers.
const ATTEMPT_FOR: Duration = Duration::from_millis(500);

/// Sentinel's timing hardly depends on the server's version, so only the first product is used.
pub fn run(options: &Options, products: &[Product]) -> Result<Table> {
    let (product, trials) = (&products[0], options.rounds_or(5));
    let mut table = Table::new(format!(
        "Seconds without a grant after kill -9 of the leader, with a detection timeout of {DETECTION:?}, in {trials} trials:"
    ));
    let mut tabulate = |row: &str, seconds: Samples| {
        table.set(row, "Median", format!("{:.2}", seconds.median()));
        table.set(row, "Worst", format!("{:.2}", seconds.max()));
    };
    let seconds = (0..trials).map(|_| {
        let trio = Trio::holdfast(product.builder());
        let _sentinels = trio.start_sentinels(product);
        kill_the_leader(trio)
    });
    let row = format!("Holdfast with Sentinel, {}", product.name);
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
    Load::apart(1, Duration::from_millis(400), LEASE).run(leader.endpoint)?;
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
