//! etcd's own lock service.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use etcd_client::LockOptions;
use holdfast_testkit::Port;

use super::{Daemon, Site, form_trio, with_version};
use crate::load::trio::{DETECTION, Trio};
use crate::load::{Deployment, Protocol, block_on};
use crate::recipe::key;

pub fn start() -> Result<Deployment> {
    let daemon = spawn(&[Port::reserve()])?.remove(0);
    daemon.ready(name()?, Protocol::Etcd)
}

pub fn start_trio() -> Result<Trio> {
    let peer_ports = [(); 3].map(|()| Port::reserve());
    form_trio(spawn(&peer_ports)?, &name()?, Protocol::Etcd, leads)
}

fn name() -> Result<String> {
    with_version("etcd", Command::new("etcd").arg("--version"))
}

/// Starts a member for each of the ports on which they talk to each other.
fn spawn(peer_ports: &[Port]) -> Result<Vec<Daemon>> {
    let url = |port: &Port| format!("http://127.0.0.1:{}", port.number());
    let members = peer_ports
        .iter()
        .map(|port| format!("{}={}", port.number(), url(port)));
    let members = Vec::from_iter(members).join(",");
    let spawn_one = |peer_port: &Port| {
        let site = Site::new()?;
        let (clients, peers) = (url(&site.port), url(peer_port));
        let mut command = Command::new("etcd");
        command
            .args(["--name", &peer_port.number().to_string()])
            .args(["--listen-client-urls", &clients])
            .args(["--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers])
            .args(["--initial-advertise-peer-urls", &peers])
            .args(["--initial-cluster", &members])
            .args(["--election-timeout", &DETECTION.as_millis().to_string()]);
        site.spawn(Protocol::Etcd, command)
    };
    peer_ports.iter().map(spawn_one).collect()
}

async fn connect(port: u16) -> Result<etcd_client::Client> {
    Ok(etcd_client::Client::connect([format!("127.0.0.1:{port}")], None).await?)
}

fn leads(port: u16) -> Result<bool> {
    let status = block_on(async { Ok(connect(port).await?.status().await?) })?;
    let member = status.header().map(|header| header.member_id());
    Ok(member == Some(status.leader()))
}

pub struct Client {
    etcd: etcd_client::Client,
    name: String,
    lease: i64,
    /// The key that the last acquire made.
    held: Vec<u8>,
}

impl Client {
    pub async fn connect(port: u16, lock: usize, lease: Duration) -> Result<Self> {
        let mut etcd = connect(port).await?;
        let lease = etcd.lease_grant(lease.as_secs().try_into()?, None).await?;
        Ok(Self {
            etcd,
            name: key(lock),
            lease: lease.id(),
            held: Vec::new(),
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        let options = LockOptions::new().with_lease(self.lease);
        let grant = self.etcd.lock(self.name.as_str(), Some(options)).await?;
        self.held = grant.key().to_vec();
        let is_ours = self.held.starts_with(self.name.as_bytes());
        ensure!(is_ours, "etcd granted {grant:?}");
        Ok(())
    }

    pub async fn release(&mut self) -> Result<()> {
        self.etcd.unlock(self.held.as_slice()).await?;
        Ok(())
    }
}
