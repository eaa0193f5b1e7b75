//! How soon a waiter gets a lock whose holder was killed.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use tokio::time::sleep;

use crate::Options;
use crate::load::trio::Storage;
use crate::load::{Client, Deployment, Endpoint, LONE_PEERS, PEER_TRIOS, Protocol, block_on};
use crate::product::Product;
use crate::stats::{Samples, millis};
use crate::table::Table;

/// The holder's lease or session timeout: the shortest that etcd grants by default.
const LEASE: Duration = Duration::from_secs(2);
/// A lock that waits for the lease gets only as many trials as begin within this time.
const TIME_FOR_TRIALS: Duration = Duration::from_secs(5);

pub fn run(options: &Options, products: &[Product]) -> Result<Table> {
    use Protocol::{Holdfast, HoldfastEphemeral, PollQuickly};
    let caption =
        format!("From `kill -9` of the holder to the next grant, with a lease of {LEASE:?}:");
    let mut table = Table::new("dead-holder", caption);
    let mut measure = |deployment: &Deployment| -> Result<()> {
        let (began, row) = (Instant::now(), &deployment.label);
        let trials = (0..options.rounds_or(41)).take_while(|_| began.elapsed() < TIME_FOR_TRIALS);
        let delays = trials.map(|_| block_on(kill_the_holder(deployment.endpoint)));
        let delays: Samples = delays.collect::<Result<_>>()?;
        table.set(row, "Median, ms", format!("{:.1}", delays.median()));
        table.set(row, "Worst, ms", format!("{:.1}", delays.max()));
        table.set(row, "Trials", delays.0.len().to_string());
        Ok(())
    };
    for product in products {
        measure(&Deployment::on(product, HoldfastEphemeral))?;
    }
    for protocol in [Holdfast, PollQuickly] {
        measure(&Deployment::on(&products[0], protocol))?;
    }
    for start in options.wanted(LONE_PEERS) {
        measure(&start()?)?;
    }
    for start in options.wanted(PEER_TRIOS) {
        measure(&start(Storage::Disk)?.leader)?;
    }
    Ok(table)
}

/// The holder's process: takes the lock, says so, and ends when its parent does.
pub fn hold(endpoint: Endpoint) -> Result<()> {
    block_on(async {
        let mut client = Client::connect(endpoint, 0, LEASE).await?;
        client.acquire().await?;
        println!("held");
        tokio::task::spawn_blocking(|| io::stdin().read_to_end(&mut Vec::new())).await??;
        Ok(())
    })
}

async fn kill_the_holder(endpoint: Endpoint) -> Result<f64> {
    let mut waiter = Client::connect(endpoint, 0, 10 * LEASE).await?;
    let protocol = endpoint.protocol.to_possible_value().context("a name")?;
    let mut holder = Command::new(std::env::current_exe()?)
        .args(["--hold", protocol.get_name()])
        .args(["--port", &endpoint.port.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut said = String::new();
    BufReader::new(holder.stdout.take().context("a pipe")?).read_line(&mut said)?;
    ensure!(said == "held\n", "the holder did not get the lock");
    let waiting = tokio::task::spawn_local(async move {
        waiter.acquire().await?;
        let granted_at = Instant::now();
        waiter.release().await.map(|()| granted_at)
    });
    // Long enough for the waiter to queue, and out of step with the server's timers.
    sleep(Duration::from_millis(rand::random_range(20..50))).await;
    let killed_at = Instant::now();
    holder.kill()?;
    let granted_at = waiting.await??;
    holder.wait()?;
    ensure!(granted_at > killed_at, "two clients held one lock");
    Ok(millis(granted_at - killed_at))
}
