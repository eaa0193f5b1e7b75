//! One server.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use redis::io::tcp::socket2::TcpKeepalive;
use redis::{Connection, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisError};

use crate::address::connection_info;
use crate::error::{Error, Result};
use crate::io::blocking::plain_connection;

/// A waiting connection is silent, and a firewall may forget one that stays so.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(5))
    .with_interval(Duration::from_secs(1));

/// A server of the deployment. It displays as its address, without credentials.
#[derive(Clone, Debug)]
pub struct Node(Arc<ConnectionInfo>);

pub(crate) struct Member {
    /// Its name in a cluster, and otherwise empty.
    pub id: String,
    pub node: Node,
    /// Whether it is the primary of any keys.
    pub has_keys: bool,
}

impl Node {
    /// The server that a URL names. This does not connect.
    pub fn new(url: impl IntoConnectionInfo) -> Result<Self> {
        let info = connection_info(url)?;
        let mut tcp = info.tcp_settings().clone().set_nodelay(true);
        if tcp.keepalive().is_none() {
            tcp = tcp.set_keepalive(KEEPALIVE);
        }
        let mut redis = info.redis_settings().clone();
        if redis.lib_name().is_none() {
            redis = redis.set_skip_set_lib_name();
        }
        Ok(Self(
            info.set_tcp_settings(tcp).set_redis_settings(redis).into(),
        ))
    }

    pub(crate) fn info(&self) -> &ConnectionInfo {
        &self.0
    }

    /// Another server, reached with the same credentials. An empty host is this server's host.
    pub fn sibling(&self, new_host: &str, new_port: u16) -> Self {
        let mut address = self.0.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                if !new_host.is_empty() {
                    new_host.clone_into(host);
                }
                *port = new_port;
            }
            _ => address = ConnectionAddr::Tcp(new_host.to_owned(), new_port),
        }
        Self(self.info().clone().set_addr(address).into())
    }

    /// The members of this node's cluster, from its reply to CLUSTER NODES.
    pub(crate) fn members(&self, cluster_nodes: &str) -> Vec<Member> {
        let uses_tls = matches!(self.0.addr(), ConnectionAddr::TcpTls { .. });
        let member = |line: &str| {
            // The second field is ip:port@bus-port[,hostname].
            let (address, rest) = line.split(' ').nth(1)?.split_once('@')?;
            let (ip, port) = address.rsplit_once(':')?;
            // A certificate is more likely to name the host than its address.
            let hostname = rest.split(',').nth(1);
            let hostname = hostname.filter(|name| uses_tls && !name.is_empty());
            let port = port.parse().ok().filter(|&port| port != 0)?;
            Some(Member {
                id: line.split(' ').next()?.to_owned(),
                node: self.sibling(hostname.unwrap_or(ip), port),
                // Slots, and those that are on their way here, follow the eighth field.
                has_keys: line.split(' ').nth(8).is_some(),
            })
        };
        cluster_nodes.lines().filter_map(member).collect()
    }

    /// Opens a plain connection, on which each read and write may take `timeout`.
    pub fn connect(&self, timeout: Duration) -> Result<Connection> {
        plain_connection(&self.0, timeout).map_err(|error| self.error(error))
    }

    /// Names the cause of an error that came from this server.
    pub fn error(&self, error: RedisError) -> Error {
        Error::from_redis(error, self.to_string())
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.0.addr() == other.0.addr()
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.addr().fmt(f)
    }
}
