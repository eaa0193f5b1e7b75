//! etcd's own lock: the first step of its Go mutex, and its lock service for any waiting.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use etcd_client::{
    Compare, CompareOp, GetOptions, LockOptions, PutOptions, SortOrder, SortTarget, Txn, TxnOp,
    TxnOpResponse,
};
use holdfast_testkit::Port;

use super::{Site, form_trio, with_version};
use crate::load::trio::{DETECTION, Storage, Trio};
use crate::load::{Protocol, block_on};
use crate::recipe::key;

pub fn start_trio(storage: Storage) -> Result<Trio> {
    let name = with_version("etcd", Command::new("etcd").arg("--version"))?;
    // The members talk to each other on these.
    let peer_ports = [(); 3].map(|()| Port::reserve());
    let url = |port: &Port| format!("http://127.0.0.1:{}", port.number());
    let members = peer_ports
        .iter()
        .map(|port| format!("{}={}", port.number(), url(port)));
    let members = Vec::from_iter(members).join(",");
    let spawn_one = |peer_port: &Port| {
        let site = Site::new(storage)?;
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
    let daemons = peer_ports.iter().map(spawn_one).collect::<Result<_>>()?;
    form_trio(
        daemons,
        &format!("{name} on {storage}"),
        Protocol::Etcd,
        leads,
    )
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
    /// Our place in the queue, named as the lock service names it.
    key: String,
}

impl Client {
    pub async fn connect(port: u16, lock: usize, lease: Duration) -> Result<Self> {
        let mut etcd = connect(port).await?;
        let lease = etcd.lease_grant(lease.as_secs().try_into()?, None).await?;
        Ok(Self {
            etcd,
            name: key(lock),
            lease: lease.id(),
            key: format!("{}/{:x}", key(lock), lease.id()),
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        if !self.join_as_first().await? {
            let options = LockOptions::new().with_lease(self.lease);
            let grant = self.etcd.lock(self.name.as_str(), Some(options)).await?;
            ensure!(grant.key() == self.key.as_bytes(), "etcd granted {grant:?}");
        }
        Ok(())
    }

    /// Joins the queue, and tells whether we lead it. The lock service would also renew the lease.
    async fn join_as_first(&mut self) -> Result<bool> {
        let (key, leased) = (self.key.as_str(), PutOptions::new().with_lease(self.lease));
        let oldest = GetOptions::new().with_prefix().with_limit(1);
        let oldest = oldest.with_sort(SortTarget::Create, SortOrder::Ascend);
        let join = Txn::new()
            .when([Compare::create_revision(key, CompareOp::Equal, 0)])
            .and_then([
                TxnOp::put(key, "", Some(leased)),
                TxnOp::get(format!("{}/", self.name), Some(oldest)),
            ]);
        match &self.etcd.txn(join).await?.op_responses()[..] {
            [_, TxnOpResponse::Get(queue)] => Ok(queue.kvs()[0].key() == key.as_bytes()),
            other => bail!("etcd replied {other:?}"),
        }
    }

    pub async fn release(&mut self) -> Result<()> {
        self.etcd.delete(self.key.as_str(), None).await?;
        Ok(())
    }
}
