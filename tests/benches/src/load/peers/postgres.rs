//! PostgreSQL's advisory locks, held by the session, through prepared statements.

use std::net::Ipv4Addr;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use bytes::BytesMut;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use rustix::process::geteuid;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Site, output_of, with_version};
use crate::load::trio::Storage;
use crate::load::{Deployment, Protocol};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

pub fn start() -> Result<Deployment> {
    let site = Site::new(Storage::Disk)?;
    let [mut initdb, mut command] = ["initdb", "postgres"].map(Command::new);
    if geteuid().is_root() {
        chown(&site.dir, Some(NOBODY), Some(NOBODY))?;
        initdb.uid(NOBODY).gid(NOBODY);
        command.uid(NOBODY).gid(NOBODY);
    }
    initdb.args(["--pgdata=data", "--username=postgres", "--auth=trust"]);
    initdb.args(["--no-locale", "--no-sync"]);
    output_of(initdb.current_dir(&site.dir))?;
    command
        .args(["-D", "data", "-p", &site.port.number().to_string()])
        .args(["--listen_addresses=127.0.0.1", "--unix_socket_directories="]);
    let name = with_version("PostgreSQL", Command::new("postgres").arg("--version"))?;
    let daemon = site.spawn(Protocol::Postgres, command)?;
    daemon.ready(name, Protocol::Postgres)
}

/// A bare socket, as the Redis locks have, so that no library's tasks and channels slow it.
pub struct Client {
    stream: TcpStream,
    unread: BytesMut,
    lock: BytesMut,
    unlock: BytesMut,
}

impl Client {
    pub async fn connect(port: u16, lock: usize) -> Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        stream.set_nodelay(true)?;
        let mut client = Self {
            stream,
            unread: BytesMut::new(),
            lock: execution("lock")?,
            unlock: execution("unlock")?,
        };
        let mut greeting = BytesMut::new();
        frontend::startup_message([("user", "postgres")], &mut greeting)?;
        for name in ["lock", "unlock"] {
            let query = format!("SELECT pg_advisory_{name}({lock})");
            frontend::parse(name, &query, [], &mut greeting)?;
        }
        frontend::sync(&mut greeting);
        client.stream.write_all(&greeting).await?;
        client.receive().await?;
        client.receive().await?;
        Ok(client)
    }

    pub async fn acquire(&mut self) -> Result<()> {
        self.stream.write_all(&self.lock).await?;
        ensure!(self.receive().await?.is_some(), "PostgreSQL sent no row");
        Ok(())
    }

    pub async fn release(&mut self) -> Result<()> {
        self.stream.write_all(&self.unlock).await?;
        let was_held = self.receive().await? == Some(true);
        ensure!(was_held, "PostgreSQL says that the lock was not held");
        Ok(())
    }

    /// Reads one whole answer. If that has a row, says whether its value is `true`.
    async fn receive(&mut self) -> Result<Option<bool>> {
        let mut row = None;
        loop {
            match Message::parse(&mut self.unread)? {
                Some(Message::DataRow(body)) => row = Some(body.buffer().ends_with(b"t")),
                Some(Message::ReadyForQuery(_)) => return Ok(row),
                Some(Message::ErrorResponse(_)) => bail!("PostgreSQL replied with an error"),
                Some(_) => {}
                None => {
                    self.unread.reserve(1024);
                    let read = self.stream.read_buf(&mut self.unread).await?;
                    ensure!(read > 0, "PostgreSQL closed the connection");
                }
            }
        }
    }
}

/// The messages that run a prepared statement, which has no parameters.
fn execution(statement: &str) -> Result<BytesMut> {
    let mut request = BytesMut::new();
    let no_value = |(), _: &mut _| Ok(IsNull::Yes);
    let bound = frontend::bind("", statement, [], [], no_value, [], &mut request);
    ensure!(bound.is_ok(), "{statement} is no name for a statement");
    frontend::execute("", 0, &mut request)?;
    frontend::sync(&mut request);
    Ok(request)
}
