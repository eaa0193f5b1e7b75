//! A running server of any compared system.

use holdfast_testkit::Server;

use super::{Endpoint, Protocol};
use crate::product::Product;
use crate::recipe;

pub(super) enum Process {
    Redis(Box<Server>),
    #[cfg(feature = "peers")]
    Peer {
        _daemon: super::peers::Daemon,
    },
}

/// Dropping it ends the server.
pub struct Deployment {
    pub label: String,
    /// The name of the program and its version.
    pub server: String,
    pub endpoint: Endpoint,
    /// Whether each grant waits for the disk.
    pub syncs: bool,
    pub(super) process: Process,
}

impl Deployment {
    pub fn on(product: &Product, protocol: Protocol) -> Self {
        let (name, builder) = match protocol {
            Protocol::HoldfastEphemeral => ("Holdfast, `EPHEMERAL 0`", product.builder()),
            Protocol::HoldfastBare => ("Holdfast, bare socket", product.builder()),
            Protocol::PollSlowly => ("Polling at 100 ms", product.builder().without_module()),
            Protocol::PollQuickly => ("Polling at 1 ms", product.builder().without_module()),
            _ => ("Holdfast", product.builder()),
        };
        Self::of(name, product, protocol, builder.start())
    }

    pub fn durable_holdfast(product: &Product) -> Self {
        let server = product
            .builder()
            .config("appendonly yes\nappendfsync always")
            .start();
        let name = "Holdfast, `appendfsync always`";
        Self {
            syncs: true,
            ..Self::of(name, product, Protocol::Holdfast, server)
        }
    }

    pub(super) fn of(name: &str, product: &Product, protocol: Protocol, server: Server) -> Self {
        recipe::load_scripts(&mut server.connect());
        Self {
            label: format!("{name}, {}", product.name),
            server: product.name.clone(),
            endpoint: Endpoint {
                protocol,
                port: server.port(),
            },
            syncs: false,
            process: Process::Redis(Box::new(server)),
        }
    }

    /// PostgreSQL, etcd and ZooKeeper, in a build with the feature `peers`.
    pub fn peers() -> anyhow::Result<Vec<Self>> {
        Ok(vec![
            #[cfg(feature = "peers")]
            super::peers::postgres::start()?,
            #[cfg(feature = "peers")]
            super::peers::etcd::start()?,
            #[cfg(feature = "peers")]
            super::peers::zookeeper::start()?,
        ])
    }

    pub fn redis(&self) -> Option<&Server> {
        match &self.process {
            Process::Redis(server) => Some(server),
            #[cfg(feature = "peers")]
            Process::Peer { .. } => None,
        }
    }

    pub fn is_ours(&self) -> bool {
        matches!(
            self.endpoint.protocol,
            Protocol::Holdfast | Protocol::HoldfastEphemeral | Protocol::HoldfastBare
        )
    }
}
