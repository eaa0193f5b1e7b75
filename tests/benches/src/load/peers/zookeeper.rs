//! ZooKeeper's lock recipe: an ephemeral sequential node, and a watch on the one before it.

use std::fs;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use holdfast_testkit::Port;
use zookeeper_client::{Acls, CreateMode, Error};

use super::{Daemon, Site, form_trio, with_version};
use crate::load::Protocol;
use crate::load::trio::{DETECTION, Storage, Trio};

/// Sessions expire on a tick, so a short one keeps them close to their timeout.
const TICK_MS: u128 = 200;
const CONFIG: &str = "maxSessionTimeout=60000
maxClientCnxns=0
dataDir=data
admin.enableServer=false
clientPortAddress=127.0.0.1";

pub fn start_trio(storage: Storage) -> Result<Trio> {
    let ports = [(); 3].map(|()| [Port::reserve(), Port::reserve()]);
    let sync_limit = DETECTION.as_millis() / TICK_MS;
    let mut ensemble = format!("initLimit=100\nsyncLimit={sync_limit}\n");
    for (id, ports) in (1..).zip(&ports) {
        let [quorum, election] = ports.each_ref().map(Port::number);
        ensemble += &format!("server.{id}=127.0.0.1:{quorum}:{election}\n");
    }
    let daemons = (1..=3)
        .map(|id| spawn(id, &ensemble, storage))
        .collect::<Result<_>>()?;
    let version = "org.apache.zookeeper.version.VersionInfoMain";
    let name = with_version("ZooKeeper", Command::new("java").arg(version))?;
    form_trio(
        daemons,
        &format!("{name} on {storage}"),
        Protocol::ZooKeeper,
        leads,
    )
}

fn spawn(id: u8, ensemble: &str, storage: Storage) -> Result<Daemon> {
    let site = Site::new(storage)?;
    let port = site.port.number();
    let config = format!("{CONFIG}\ntickTime={TICK_MS}\nclientPort={port}\n{ensemble}");
    fs::write(site.dir.path().join("zoo.cfg"), config)?;
    fs::create_dir(site.dir.path().join("data"))?;
    fs::write(site.dir.path().join("data/myid"), id.to_string())?;
    let mut command = Command::new("java");
    command.args([
        "org.apache.zookeeper.server.quorum.QuorumPeerMain",
        "./zoo.cfg",
    ]);
    site.spawn(Protocol::ZooKeeper, command)
}

fn leads(port: u16) -> Result<bool> {
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.write_all(b"srvr")?;
    Ok(io::read_to_string(socket)?.contains("Mode: leader"))
}

pub struct Client {
    session: zookeeper_client::Client,
    parent: String,
    /// The name of our node, from the last acquire.
    node: String,
}

impl Client {
    pub async fn connect(port: u16, lock: usize, timeout: Duration) -> Result<Self> {
        let connector = zookeeper_client::Client::connector().with_session_timeout(timeout);
        let session = connector.connect(&format!("127.0.0.1:{port}")).await?;
        let parent = format!("/lock{lock}");
        let options = CreateMode::Persistent.with_acls(Acls::anyone_all());
        session.mkdir(&parent, &options).await?;
        Ok(Self {
            session,
            parent,
            node: String::new(),
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        let options = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());
        // A session's requests run in order, so the listing need not wait for the creation's reply.
        let path = self.path("n");
        let creation = self.session.create(&path, &[], &options);
        let listing = self.session.list_children(&self.parent);
        let ((_, sequence), mut nodes) = (creation.await?, listing.await?);
        self.node = format!("n{sequence}");
        loop {
            ensure!(nodes.contains(&self.node), "our node is not listed");
            let Some(ahead) = nodes.iter().filter(|node| **node < self.node).max() else {
                return Ok(());
            };
            match self.session.get_and_watch_data(&self.path(ahead)).await {
                Ok((_, _, watcher)) => drop(watcher.changed().await),
                Err(Error::NoNode) => {}
                Err(error) => return Err(error.into()),
            }
            nodes = self.session.list_children(&self.parent).await?;
        }
    }

    pub async fn release(&mut self) -> Result<()> {
        Ok(self.session.delete(&self.path(&self.node), None).await?)
    }

    fn path(&self, node: &str) -> String {
        format!("{}/{node}", self.parent)
    }
}
