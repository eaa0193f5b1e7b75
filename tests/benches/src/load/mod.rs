//! Lock clients of every compared system, cheap enough that hundreds share one thread.

mod bare;
mod deployment;
mod generator;
#[cfg(feature = "peers")]
mod peers;
mod shipped;
mod timer;
pub mod trio;

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

pub use deployment::Deployment;
pub use generator::{Load, Outcome};

/// How a client takes a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Protocol {
    Holdfast,
    HoldfastEphemeral,
    /// The shipped client's commands on a bare socket, which is all that PostgreSQL's client is.
    HoldfastBare,
    PollSlowly,
    PollQuickly,
    #[cfg(feature = "peers")]
    Postgres,
    #[cfg(feature = "peers")]
    Etcd,
    #[cfg(feature = "peers")]
    ZooKeeper,
}

/// A server on loopback, and how to lock there.
#[derive(Clone, Copy, Debug)]
pub struct Endpoint {
    pub protocol: Protocol,
    pub port: u16,
}

/// One contender for one lock, on connections of its own.
pub enum Client {
    Shipped(Box<shipped::Client>),
    Bare(Box<bare::Client>),
    #[cfg(feature = "peers")]
    Postgres(peers::postgres::Client),
    #[cfg(feature = "peers")]
    Etcd(Box<peers::etcd::Client>),
    #[cfg(feature = "peers")]
    ZooKeeper(peers::zookeeper::Client),
}

macro_rules! dispatch {
    ($client:expr, $method:ident) => {
        match $client {
            Client::Shipped(client) => client.$method().await,
            Client::Bare(client) => client.$method().await,
            #[cfg(feature = "peers")]
            Client::Postgres(client) => client.$method().await,
            #[cfg(feature = "peers")]
            Client::Etcd(client) => client.$method().await,
            #[cfg(feature = "peers")]
            Client::ZooKeeper(client) => client.$method().await,
        }
    };
}

impl Client {
    /// `lease` is the lease or the session timeout, in systems that have one.
    pub async fn connect(endpoint: Endpoint, lock: usize, lease: Duration) -> Result<Self> {
        let Endpoint { protocol, port } = endpoint;
        Ok(match protocol {
            #[cfg(feature = "peers")]
            Protocol::Postgres => {
                Self::Postgres(peers::postgres::Client::connect(port, lock).await?)
            }
            #[cfg(feature = "peers")]
            Protocol::Etcd => Self::Etcd(
                peers::etcd::Client::connect(port, lock, lease)
                    .await?
                    .into(),
            ),
            #[cfg(feature = "peers")]
            Protocol::ZooKeeper => {
                Self::ZooKeeper(peers::zookeeper::Client::connect(port, lock, lease).await?)
            }
            Protocol::Holdfast | Protocol::HoldfastEphemeral => {
                Self::Shipped(shipped::Client::open(protocol, port, lock, lease)?.into())
            }
            Protocol::HoldfastBare | Protocol::PollSlowly | Protocol::PollQuickly => Self::Bare(
                bare::Client::connect(protocol, port, lock, lease)
                    .await?
                    .into(),
            ),
        })
    }

    /// Returns when the lock is ours.
    pub async fn acquire(&mut self) -> Result<()> {
        dispatch!(self, acquire)
    }

    pub async fn release(&mut self) -> Result<()> {
        dispatch!(self, release)
    }
}

/// PostgreSQL, in a build with the feature `peers`.
pub const LONE_PEERS: &[fn() -> Result<Deployment>] = &[
    #[cfg(feature = "peers")]
    peers::postgres::start,
];

/// etcd and ZooKeeper, in a build with the feature `peers`. Each call of one starts a new trio.
pub const PEER_TRIOS: &[fn(trio::Storage) -> Result<trio::Trio>] = &[
    #[cfg(feature = "peers")]
    peers::etcd::start_trio,
    #[cfg(feature = "peers")]
    peers::zookeeper::start_trio,
];

/// Runs clients on this thread, and drops whatever tasks they leave.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    tokio::task::LocalSet::new().block_on(&runtime, work)
}
