//! What the testbed can be told. Whatever it starts gets an `id`, and nodes are named by their port.

use std::path::PathBuf;

use holdfast_testkit::{Builder, Loss, Server};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Order {
    /// Replies `id` and `port`.
    Server(Node),
    /// Replies `id` and `ports`, of a primary and then its replicas.
    Group {
        nodes: usize,
        #[serde(flatten)]
        node: Node,
    },
    /// Replies `id`, `ports`, `sentinels` and `service`. The Sentinels know each node by a proxy.
    Sentinel {
        replicas: usize,
        #[serde(flatten)]
        node: Node,
    },
    /// Replies `id` and `ports`.
    Cluster {
        primaries: usize,
        /// For each primary.
        replicas: usize,
        #[serde(flatten)]
        node: Node,
    },
    /// Replies `id` and `port`.
    Proxy {
        upstream: u16,
    },
    /// Reserves a free port, and replies `id` and `port`.
    Port,
    /// Fails if the module panicked in one of its servers.
    Stop {
        id: usize,
    },

    Kill {
        port: u16,
    },
    Pause {
        port: u16,
    },
    Resume {
        port: u16,
    },
    Restart {
        port: u16,
    },
    /// Replies `log`.
    Log {
        port: u16,
    },

    /// Replies with the `port` of the primary that serves the key, in a Sentinel group or a cluster.
    Primary {
        id: usize,
        key: String,
    },
    /// Swaps that primary with a replica, and loses nothing.
    FailOver {
        id: usize,
        key: String,
    },
    /// Begins to move the key's slot to the node at `port`, and sends the key ahead.
    BeginMove {
        id: usize,
        key: String,
        port: u16,
    },
    FinishMove {
        id: usize,
        key: String,
        port: u16,
    },

    /// Does something to a proxy, and replies `replies_dropped`.
    Fault {
        id: usize,
        #[serde(flatten)]
        fault: Fault,
    },
}

/// Each is the [`Proxy`](holdfast_testkit::Proxy) method of the same name.
#[derive(Deserialize)]
#[serde(tag = "fault", rename_all = "snake_case")]
pub enum Fault {
    None,
    Stall,
    Cut,
    Heal,
    ForwardTo { upstream: u16 },
    LoseReplyTo { word: String, loss: Loss },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Lines of redis.conf.
    config: String,
    module_args: String,
    /// A module to load in place of the usual one.
    module: Option<PathBuf>,
    without_module: bool,
}

impl Node {
    pub fn builder(self) -> Builder {
        let builder = Server::builder()
            .config(self.config)
            .module_args(self.module_args);
        match self.module {
            Some(module) => builder.module(module),
            None if self.without_module => builder.without_module(),
            None => builder,
        }
    }
}
