//! Real PostgreSQL, etcd and ZooKeeper, on loopback, each node in a temporary directory.
//!
//! Their programs come from the PATH, and ZooKeeper's classes from the CLASSPATH.

pub mod etcd;
pub mod postgres;
pub mod zookeeper;

use std::env;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use holdfast_testkit::{PATIENCE, Port};
use rustix::fs::{FsWord, statfs};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::trio::{Storage, Trio};
use super::{Client, Deployment, Endpoint, Protocol, block_on};

/// The number by which `statfs` names tmpfs.
const TMPFS: FsWord = 0x0102_1994;

/// Where a peer runs.
struct Site {
    port: Port,
    dir: TempDir,
}

/// A peer's process. Dropping it ends the process and removes its files.
pub struct Daemon {
    child: Child,
    /// The signal that ends the program at once, with any children.
    stop: Signal,
    site: Site,
}

impl Site {
    fn new(storage: Storage) -> Result<Self> {
        let (parent, complaint) = match storage {
            Storage::Disk => (env::temp_dir(), "is tmpfs: set TMPDIR to a disk"),
            Storage::Tmpfs => ("/dev/shm".into(), "is not tmpfs"),
        };
        let dir = TempDir::with_prefix_in("holdfast-peer-", &parent)?;
        let is_tmpfs = statfs(dir.path())?.f_type == TMPFS;
        ensure!(
            is_tmpfs == (storage == Storage::Tmpfs),
            "{parent:?} {complaint}"
        );
        let port = Port::reserve();
        Ok(Self { port, dir })
    }

    fn spawn(self, protocol: Protocol, mut command: Command) -> Result<Daemon> {
        let stop = match protocol {
            Protocol::Postgres => Signal::QUIT,
            _ => Signal::KILL,
        };
        let log = File::create(self.dir.path().join("log"))?;
        command
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {command:?}"))?;
        Ok(Daemon {
            child,
            stop,
            site: self,
        })
    }
}

/// Waits for three nodes that were started together, and finds their leader.
fn form_trio(
    daemons: Vec<Daemon>,
    name: &str,
    protocol: Protocol,
    leads: fn(u16) -> Result<bool>,
) -> Result<Trio> {
    let nodes = daemons
        .into_iter()
        .map(|it| it.ready(name.to_owned(), protocol));
    let mut followers = nodes.collect::<Result<Vec<_>>>()?;
    let roles = followers.iter().map(|node| leads(node.endpoint.port));
    let leader = roles
        .collect::<Result<Vec<_>>>()?
        .iter()
        .position(|&leads| leads);
    let leader = followers.remove(leader.with_context(|| format!("{name} has no leader"))?);
    Ok(Trio { leader, followers })
}

impl Daemon {
    fn ready(mut self, name: String, protocol: Protocol) -> Result<Deployment> {
        let endpoint = Endpoint {
            protocol,
            port: self.site.port.number(),
        };
        let began = Instant::now();
        while let Err(error) = block_on(Client::connect(endpoint, 0, Duration::from_secs(2))) {
            let starting = self.child.try_wait()?.is_none() && began.elapsed() < PATIENCE;
            ensure!(
                starting,
                "{name} did not start: {error}\n{}",
                fs::read_to_string(self.site.dir.path().join("log"))?
            );
            sleep(Duration::from_millis(100));
        }
        Ok(Deployment {
            label: name,
            endpoint,
            pid: self.child.id(),
            _process: Box::new(self),
        })
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = kill_process(Pid::from_child(&self.child), self.stop);
            let _ = self.child.wait();
        }
    }
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{complaint}");
    Ok(String::from_utf8(output.stdout)?)
}

/// `name`, then the major and minor version that `command` prints.
fn with_version(name: &str, command: &mut Command) -> Result<String> {
    let text = output_of(command)?;
    let version = text
        .split_whitespace()
        .find(|word| word.starts_with(char::is_numeric));
    let numbers = version
        .with_context(|| format!("no version in {text:?}"))?
        .split('.');
    Ok(format!(
        "{name} {}",
        numbers.take(2).collect::<Vec<_>>().join(".")
    ))
}
