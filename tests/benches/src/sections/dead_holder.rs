//! How soon a waiter gets a lock whose holder was killed, or whose lease ran out.

use std::io::{self, BufRead, BufReader, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use holdfast_testkit::Server;
use tokio::time::sleep;

use crate::Options;
use crate::load::{Client, Deployment, Endpoint, Protocol, block_on};
use crate::product::Product;
use crate::recipe::{Recipe, new_grant, prepare, wait_for_lock};
use crate::stats::{Samples, millis};
use crate::table::Table;

/// The holder's lease or session timeout: the shortest that etcd grants by default.
const LEASE: Duration = Duration::from_secs(2);
/// A lock that waits for the lease gets only as many trials as begin within this time.
const TIME_FOR_TRIALS: Duration = Duration::from_secs(5);

pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let trials = options.rounds_or(41);
    let mut kills = Table::new(format!(
        "From SIGKILL of the holder to the next grant, with a lease of {LEASE:?}:"
    ));
    for deployment in deploy(products)? {
        let began = Instant::now();
        let trials = (0..trials).take_while(|_| began.elapsed() < TIME_FOR_TRIALS);
        let delays = trials.map(|_| block_on(kill_the_holder(deployment.endpoint)));
        let delays = delays.collect::<Result<_>>()?;
        tabulate(&mut kills, &deployment.label, &delays);
    }
    let mut lapses = Table::new("From the end of a lease to the next grant:");
    for product in products {
        let server = product.builder().start();
        prepare(&server);
        let delays = (0..trials).map(|_| let_the_lease_lapse(&server));
        let delays = delays.collect::<Result<_>>()?;
        tabulate(&mut lapses, &format!("Holdfast, {}", product.name), &delays);
    }
    Ok(vec![kills, lapses])
}

fn deploy(products: &[Product]) -> Result<Vec<Deployment>> {
    use Protocol::{Holdfast, HoldfastEphemeral, PollQuickly, PollSlowly};
    let leased = [Holdfast, PollQuickly, PollSlowly];
    let ephemeral = products
        .iter()
        .map(|product| Deployment::on(product, HoldfastEphemeral));
    Ok(ephemeral
        .chain(leased.map(|protocol| Deployment::on(&products[0], protocol)))
        .chain(Deployment::peers()?)
        .collect())
}

fn tabulate(table: &mut Table, row: &str, delays: &Samples) {
    table.set(row, "Median, ms", format!("{:.2}", delays.median()));
    table.set(row, "Worst, ms", format!("{:.2}", delays.max()));
    table.set(row, "Trials", delays.0.len().to_string());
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

/// The server is on this machine, so its deadline and our clock agree.
fn let_the_lease_lapse(server: &Server) -> Result<f64> {
    let (ours, mut c) = (Recipe::Holdfast, server.connect());
    let acquire = ours.acquire("lapsing", "holder", rand::random_range(30..60));
    let replies = c.transaction([acquire, holdfast_testkit::args!["LOCK.INFO", "lapsing"]]);
    let deadline_ms = replies.items()[1].lock_info().holders[0].expires_at_ms;
    new_grant(&c.call(wait_for_lock("lapsing", "waiter")));
    let granted_ms = millis(SystemTime::now().duration_since(UNIX_EPOCH)?);
    ours.released(&c.call(ours.release("lapsing", "waiter", 0)));
    Ok(granted_ms - deadline_ms as f64)
}
