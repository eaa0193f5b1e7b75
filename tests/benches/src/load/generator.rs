//! Clients that take a lock, hold it, release it and ask again at once.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::{JoinSet, yield_now};
use tokio::time::sleep;

use super::timer::Timer;
use super::{Client, Endpoint, block_on};
use crate::recipe::USUAL_LEASE_MS;
use crate::stats::{Samples, millis};

/// Longer than any load runs, since only Holdfast's own client renews.
const LEASE: Duration = Duration::from_millis(USUAL_LEASE_MS);
/// A slow lock runs longer, up to three times, until there are this many grants for each client.
const GRANTS_A_CLIENT: usize = 20;

#[derive(Clone, Copy, Debug)]
pub struct Load {
    clients: usize,
    /// The clients are spread over this many locks.
    locks: usize,
    hold: Duration,
    duration: Duration,
}

#[derive(Debug)]
pub struct Outcome {
    pub grants_a_second: f64,
    /// From the sending of a release until the next holder has read its grant.
    pub hand_offs_ms: Samples,
    pub worst_wait_ms: f64,
    pub fairness: f64,
}

#[derive(Clone, Copy, Default)]
struct LockState {
    held: bool,
    released_at: Option<Instant>,
}

/// What the clients see between `opened` and `closed`.
#[derive(Default)]
struct Tally {
    /// The clients that have begun.
    started: usize,
    opened: Option<Instant>,
    closed: Option<Instant>,
    locks: Vec<LockState>,
    grants: Vec<usize>,
    hand_offs_ms: Samples,
    worst_wait: Duration,
}

impl Tally {
    fn granted(&mut self, client: usize, lock: usize, asked_at: Instant) -> Result<()> {
        let (now, state) = (Instant::now(), &mut self.locks[lock]);
        ensure!(!state.held, "two clients hold one lock");
        state.held = true;
        if self.opened.is_none() {
            return Ok(());
        }
        // A client that starved to the end counts too, with its wait until then.
        self.worst_wait = self.worst_wait.max(self.closed.unwrap_or(now) - asked_at);
        if self.closed.is_none() {
            self.grants[client] += 1;
            if let Some(released_at) = state.released_at {
                self.hand_offs_ms.0.push(millis(now - released_at));
            }
        }
        Ok(())
    }

    fn total(&self) -> usize {
        self.grants.iter().sum()
    }
}

impl Load {
    /// Each client has a lock of its own, and releases it at once.
    pub const fn apart(clients: usize, duration: Duration) -> Self {
        Self {
            locks: clients,
            ..Self::together(clients, 0, duration)
        }
    }

    /// All the clients want one lock.
    pub const fn together(clients: usize, hold_ms: u64, duration: Duration) -> Self {
        Self {
            clients,
            locks: 1,
            hold: Duration::from_millis(hold_ms),
            duration,
        }
    }

    pub fn run(self, endpoint: Endpoint) -> Result<Outcome> {
        block_on(async {
            let tally = Rc::new(RefCell::new(Tally {
                locks: vec![LockState::default(); self.locks],
                grants: vec![0; self.clients],
                ..Tally::default()
            }));
            let mut clients = Vec::new();
            for number in 0..self.clients {
                clients.push(Client::connect(endpoint, number % self.locks, LEASE).await?);
            }
            let mut tasks = JoinSet::new();
            for (number, client) in clients.into_iter().enumerate() {
                tasks.spawn_local(self.contend(client, number, tally.clone()));
            }
            let measured = self.measure(&tally).await;
            while let Some(outcome) = tasks.join_next().await {
                outcome??;
            }
            let tally = tally.take();
            Ok(Outcome {
                grants_a_second: tally.total() as f64 / measured.as_secs_f64(),
                worst_wait_ms: millis(tally.worst_wait),
                fairness: Samples::from_iter(tally.grants.iter().map(|&n| n as f64)).fairness(),
                hand_offs_ms: tally.hand_offs_ms,
            })
        })
    }

    async fn contend(
        self,
        mut client: Client,
        number: usize,
        tally: Rc<RefCell<Tally>>,
    ) -> Result<()> {
        let (lock, timer) = (number % self.locks, Timer::new()?);
        tally.borrow_mut().started += 1;
        while tally.borrow().closed.is_none() {
            let asked_at = Instant::now();
            client.acquire().await?;
            tally.borrow_mut().granted(number, lock, asked_at)?;
            timer.sleep(self.hold).await?;
            tally.borrow_mut().locks[lock] = LockState {
                held: false,
                released_at: Some(Instant::now()),
            };
            client.release().await?;
        }
        Ok(())
    }

    /// Lets the clients settle, then opens the tally and closes it. Returns the time between.
    async fn measure(self, tally: &RefCell<Tally>) -> Duration {
        while tally.borrow().started < self.clients {
            yield_now().await;
        }
        sleep(self.duration / 8).await;
        let opened = Instant::now();
        tally.borrow_mut().opened = Some(opened);
        sleep(self.duration).await;
        while tally.borrow().total() < GRANTS_A_CLIENT * self.clients
            && opened.elapsed() < 3 * self.duration
        {
            sleep(self.duration / 8).await;
        }
        tally.borrow_mut().closed = Some(Instant::now());
        opened.elapsed()
    }
}
