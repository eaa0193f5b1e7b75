//! A Redis or Valkey binary under test.

use std::path::PathBuf;

use anyhow::anyhow;
use holdfast_testkit::{Builder, Flavour, Server};

use crate::machine::Core;

/// The server's own records of slow commands would count as memory that locks left behind.
const CONFIG: &str = "slowlog-log-slower-than -1";

#[derive(Debug)]
pub struct Product {
    /// As in a table's heading: `Redis 8.8`.
    pub name: String,
    binary: PathBuf,
    flavour: Flavour,
    version: (u32, u32),
}

impl Product {
    /// Starts the binary once, with the module, to learn what it is.
    pub fn identify(binary: PathBuf) -> anyhow::Result<Self> {
        let server = Server::builder().binary(&binary).try_start();
        let server = server.map_err(|log| anyhow!("{binary:?} did not start:\n{log}"))?;
        let (flavour, version) = (server.flavour(), server.version());
        Ok(Self {
            name: format!("{flavour:?} {}.{}", version.0, version.1),
            binary,
            flavour,
            version,
        })
    }

    /// A server with the module and no persistence.
    pub fn builder(&self) -> Builder {
        Server::builder().binary(&self.binary).config(CONFIG)
    }

    pub fn sentinel(&self) -> Builder {
        let program = Server::builder().binary(&self.binary);
        program.without_module().arg("--sentinel")
    }

    pub fn is_at_least(&self, flavour: Flavour, version: (u32, u32)) -> bool {
        self.flavour == flavour && self.version >= version
    }
}

/// Starts a replica of `primary` away from the measured core. It may not have synced yet.
pub fn start_replica(builder: Builder, primary: &Server) -> Server {
    Core::Other.run(|| builder.replica_of(primary).start())
}
