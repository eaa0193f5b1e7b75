//! Holdfast through its own Rust client, as an application uses it.

use std::time::Duration;

use anyhow::{Context, Result};
use holdfast_client::tokio::{Guard, Lock};

use super::Protocol;
use crate::recipe::key;

pub struct Client {
    lock: Lock,
    guard: Option<Guard>,
}

impl Client {
    /// Each contender is a client of its own, so that they queue in the server.
    pub fn open(protocol: Protocol, port: u16, lock: usize, lease: Duration) -> Result<Self> {
        let client = holdfast_client::tokio::Client::open(format!("redis://127.0.0.1:{port}"))?;
        let lock = client.lock(key(lock)).lease(lease);
        let lock = match protocol {
            Protocol::HoldfastEphemeral => lock.ephemeral(Duration::ZERO),
            _ => lock,
        };
        Ok(Self { lock, guard: None })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        self.guard = Some(self.lock.acquire_unbounded().await?);
        Ok(())
    }

    pub async fn release(&mut self) -> Result<()> {
        let guard = self.guard.take().context("nothing is held")?;
        Ok(guard.release().await?)
    }
}
