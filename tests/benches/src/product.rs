//! A Redis or Valkey binary under test.

use std::path::PathBuf;

use anyhow::anyhow;
use holdfast_testkit::{Builder, Flavour, Server};

use crate::recipe::Recipe;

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
        Server::builder().binary(&self.binary)
    }

    /// The other recipes run without the module, so that nothing it does can slow them.
    pub fn builder_for(&self, recipe: Recipe) -> Builder {
        if recipe.is_ours() {
            self.builder()
        } else {
            self.builder().without_module()
        }
    }

    pub fn is_at_least(&self, flavour: Flavour, version: (u32, u32)) -> bool {
        self.flavour == flavour && self.version >= version
    }
}
