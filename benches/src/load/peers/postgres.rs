//! PostgreSQL's advisory locks, held by the session, through prepared statements.

use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, ensure};
use rustix::process::geteuid;
use tokio_postgres::{NoTls, Statement};

use super::{Site, output_of, with_version};
use crate::load::{Deployment, Protocol, count_request};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub fn start() -> Result<Deployment> {
    let site = Site::new()?;
    let [mut initdb, mut command] = ["initdb", "postgres"].map(Command::new);
    if geteuid().is_root() {
        chown(&site.dir, Some(NOBODY), Some(NOBODY))?;
        initdb.uid(NOBODY).gid(NOBODY);
        command.uid(NOBODY).gid(NOBODY);
    }
    initdb.args([
        "--pgdata=data",
        "--username=postgres",
        "--auth=trust",
        "--no-locale",
        "--no-sync",
    ]);
    output_of(initdb.current_dir(&site.dir))?;
    command
        .args([
            "-D",
            "data",
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
        ])
        .args([
            "--max_connections=600",
            &format!("--port={}", site.port.number()),
        ]);
    let name = with_version("PostgreSQL", Command::new("postgres").arg("--version"))?;
    site.launch(name, Protocol::Postgres, command)
}

pub struct Client {
    session: tokio_postgres::Client,
    lock: Statement,
    unlock: Statement,
}

impl Client {
    pub async fn connect(port: u16, lock: usize) -> Result<Self> {
        let address = format!("host=127.0.0.1 port={port} user=postgres");
        let (session, connection) = tokio_postgres::connect(&address, NoTls).await?;
        tokio::spawn(connection);
        Ok(Self {
            unlock: session
                .prepare(&format!("SELECT pg_advisory_unlock({lock})"))
                .await?,
            lock: session
                .prepare(&format!("SELECT pg_advisory_lock({lock})"))
                .await?,
            session,
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        count_request();
        self.session.query_one(&self.lock, &[]).await?;
        Ok(())
    }

    pub async fn release(&mut self) -> Result<()> {
        count_request();
        let was_held: bool = self
            .session
            .query_one(&self.unlock, &[])
            .await?
            .try_get(0)?;
        ensure!(was_held, "PostgreSQL says that the lock was not held");
        Ok(())
    }
}
