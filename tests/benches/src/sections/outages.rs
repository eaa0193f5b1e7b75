//! The time without a grant when the leader of three nodes dies, beside etcd and ZooKeeper.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use holdfast_testkit::{Connection, PATIENCE, Reply, SentinelGroup, Setup};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Options;
use crate::load::trio::{DETECTION, Storage, Trio};
use crate::load::{Client, Deployment, Endpoint, Load, PEER_TRIOS, Protocol, block_on};
use crate::product::Product;
use crate::stats::Samples;
use crate::table::Table;

const ATTEMPT_EVERY: Duration = Duration::from_millis(20);
/// Older attempts are dropped, or they would crowd a node as it recovers.
const ATTEMPT_FOR: Duration = Duration::from_millis(500);
const LEASE: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// When each step of a failover by Sentinel was seen, in seconds from the kill.
struct Steps {
    promoted: f64,
    /// The first Sentinel gives clients the new address.
    announced: f64,
    /// The other replica has been pointed at the new primary.
    redirected: f64,
    granted: f64,
}

/// Sentinel's timing hardly depends on the server's version, so only the first product is used.
pub fn run(options: &Options, products: &[Product]) -> Result<Vec<Table>> {
    let (product, trials) = (&products[0], options.rounds_or(7));
    let caption = "Seconds from `kill -9` of the leader to the first grant:";
    let mut totals = Table::new("outages", caption);
    let mut parts = Table::new("outage-parts", "Its steps, in seconds:");
    let failovers = (0..trials).map(|_| fail_over(product));
    let failovers = failovers.collect::<Result<Vec<_>>>()?;
    let each = |seconds: fn(&Steps) -> f64| Samples::from_iter(failovers.iter().map(seconds));
    // A client cannot ask the new primary before it has the address.
    let total = each(|it| it.granted.max(it.announced));
    tabulate(&mut totals, "Holdfast with Sentinel", &total);
    let mut part = |row, seconds| tabulate(&mut parts, row, &each(seconds));
    part("Sentinel: kill to promotion", |it| it.promoted);
    part("Sentinel: promotion to new address", |it| {
        it.announced - it.promoted
    });
    part("Holdfast: replica redirected to grant", |it| {
        it.granted - it.redirected
    });
    for start in options.wanted(PEER_TRIOS) {
        let (mut row, mut seconds) = (String::new(), Samples::default());
        for _ in 0..trials {
            let Trio { leader, followers } = start(Storage::Disk)?;
            row.clone_from(&leader.label);
            seconds.0.push(first_grant(&followers, kill(leader)?)?);
        }
        tabulate(&mut totals, &row, &seconds);
    }
    Ok(vec![totals, parts])
}

fn tabulate(table: &mut Table, row: &str, seconds: &Samples) {
    table.set(row, "Median", format!("{:.2}", seconds.median()));
    table.set(row, "Worst", format!("{:.2}", seconds.max()));
}

/// Starts the set-up in deploy/sentinel, and kills its primary.
fn fail_over(product: &Product) -> Result<Steps> {
    let (setup, service) = (
        Setup::Sentinel.start(&product.builder()),
        SentinelGroup::SERVICE,
    );
    let detection = format!("down-after-milliseconds {}", DETECTION.as_millis());
    for sentinel in &setup.sentinels {
        (sentinel.connect()).ok(format!("SENTINEL SET {service} {detection}"));
    }
    let Trio { leader, followers } = Trio::of("Holdfast", Protocol::HoldfastBare, setup.nodes);
    let (dead, sentinel) = (leader.endpoint.port, setup.sentinels[0].port());
    let survivors = Vec::from_iter(followers.iter().map(|it| it.endpoint.port));
    let has_role = |test: &dyn Fn(&[Reply]) -> bool| {
        let mut roles = survivors.iter().filter_map(|&port| ask(port, "ROLE"));
        roles.any(|role| test(role.items()))
    };
    let is_promoted = || has_role(&|role| role[0] == "master");
    let is_redirected = || has_role(&|role| role[0] == "slave" && role[2] != i64::from(dead));
    let is_announced = || {
        let address = ask(
            sentinel,
            &format!("SENTINEL GET-MASTER-ADDR-BY-NAME {service}"),
        );
        address.is_some_and(|it| it.items()[1].text() != dead.to_string())
    };
    let killed_at = kill(leader)?;
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let promoted = seconds_until(killed_at, is_promoted);
            let announced = scope.spawn(|| seconds_until(killed_at, is_announced));
            let redirected = seconds_until(killed_at, is_redirected);
            (promoted, announced.join().expect("it is seen"), redirected)
        });
        let granted = first_grant(&followers, killed_at)?;
        let (promoted, announced, redirected) = watcher.join().expect("they are seen");
        Ok(Steps {
            promoted,
            announced,
            redirected,
            granted,
        })
    })
}

/// Sentinel closes a node's connections when it changes the node's role.
fn ask(port: u16, command: &str) -> Option<Reply> {
    Connection::try_open(port).ok()?.try_call(command).ok()
}

fn seconds_until(start: Instant, condition: impl Fn() -> bool) -> f64 {
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the failover is stuck");
        thread::sleep(LOOK_EVERY);
    }
    start.elapsed().as_secs_f64()
}

/// Kills a leader that has just been granting, and tells when.
fn kill(leader: Deployment) -> Result<Instant> {
    Load::apart(1, Duration::from_millis(400)).run(leader.endpoint)?;
    // Out of step with the heartbeats.
    thread::sleep(DETECTION.mul_f64(rand::random()));
    let killed_at = Instant::now();
    drop(leader);
    Ok(killed_at)
}

/// The seconds until either survivor grants. New clients keep coming, each for a lock of its own,
/// so that no library's timeout or back-off is part of the figure.
fn first_grant(survivors: &[Deployment], killed_at: Instant) -> Result<f64> {
    block_on(async {
        let mut attempts = JoinSet::new();
        let mut locks = 1..;
        while killed_at.elapsed() < PATIENCE {
            for (survivor, lock) in survivors.iter().zip(&mut locks) {
                attempts.spawn_local(timeout(ATTEMPT_FOR, attempt(survivor.endpoint, lock)));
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
