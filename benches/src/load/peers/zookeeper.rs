//! ZooKeeper's lock recipe: an ephemeral sequential node, and a watch on the one before it.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use zookeeper_client::{Acls, CreateMode, Error};

use super::{Site, with_version};
use crate::load::{Deployment, Protocol, count_request};

/// Sessions expire on a tick, so a short one keeps them close to their timeout.
const CONFIG: &str = "tickTime=200
maxSessionTimeout=60000
maxClientCnxns=0
dataDir=data
admin.enableServer=false
clientPortAddress=127.0.0.1";

pub fn start() -> Result<Deployment> {
    let site = Site::new()?;
    fs::write(
        site.dir.path().join("zoo.cfg"),
        format!("{CONFIG}\nclientPort={}\n", site.port.number()),
    )?;
    let mut command = Command::new("java");
    command.args([
        "org.apache.zookeeper.server.ZooKeeperServerMain",
        "./zoo.cfg",
    ]);
    let version = "org.apache.zookeeper.version.VersionInfoMain";
    let name = with_version("ZooKeeper", Command::new("java").arg(version))?;
    site.launch(name, Protocol::ZooKeeper, command)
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
        session
            .mkdir(
                &parent,
                &CreateMode::Persistent.with_acls(Acls::anyone_all()),
            )
            .await?;
        Ok(Self {
            session,
            parent,
            node: String::new(),
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        let options = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());
        count_request();
        let (_, sequence) = self.session.create(&self.path("n"), &[], &options).await?;
        self.node = format!("n{sequence}");
        loop {
            count_request();
            let nodes = self.session.list_children(&self.parent).await?;
            let Some(ahead) = nodes.iter().filter(|node| **node < self.node).max() else {
                return Ok(());
            };
            count_request();
            match self.session.get_and_watch_data(&self.path(ahead)).await {
                Ok((_, _, watcher)) => drop(watcher.changed().await),
                Err(Error::NoNode) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub async fn release(&mut self) -> Result<()> {
        count_request();
        Ok(self.session.delete(&self.path(&self.node), None).await?)
    }

    fn path(&self, node: &str) -> String {
        format!("{}/{node}", self.parent)
    }
}
