//! One server, and one connection to it.

use std::fmt;
use std::time::Duration;

use redis::io::tcp::socket2::TcpKeepalive;
use redis::{
    Cmd, Connection, ConnectionAddr, ConnectionInfo, FromRedisValue, IntoConnectionInfo,
    RedisError, RedisResult, Value, cmd,
};

use crate::{Error, Result};

/// A waiting connection is silent, so only TCP can notice that the server's machine has gone.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(5))
    .with_interval(Duration::from_secs(1));

/// A server of the deployment. It displays as its address, without credentials.
#[derive(Clone, Debug)]
pub struct Node(ConnectionInfo);

pub(crate) struct Member {
    pub node: Node,
    /// Whether it is the primary of any keys.
    pub has_keys: bool,
}

impl Node {
    pub(crate) fn new(url: impl IntoConnectionInfo) -> Result<Self> {
        let info = url.into_connection_info();
        let info =
            info.map_err(|error| Error::Invalid(format!("the URL is not valid: {error}")))?;
        let mut tcp = info.tcp_settings().clone().set_nodelay(true);
        if tcp.keepalive().is_none() {
            tcp = tcp.set_keepalive(KEEPALIVE);
        }
        let mut redis = info.redis_settings().clone();
        if redis.lib_name().is_none() {
            redis = redis.set_skip_set_lib_name();
        }
        Ok(Self(info.set_tcp_settings(tcp).set_redis_settings(redis)))
    }

    /// Another server, reached with the same credentials. An empty host is this server's host.
    pub(crate) fn sibling(&self, new_host: &str, new_port: u16) -> Self {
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
        Self(self.0.clone().set_addr(address))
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
                node: self.sibling(hostname.unwrap_or(ip), port),
                // Slots, and those that are on their way here, follow the eighth field.
                has_keys: line.split(' ').nth(8).is_some(),
            })
        };
        cluster_nodes.lines().filter_map(member).collect()
    }

    /// Opens a plain connection, on which each read and write may take `timeout`.
    pub fn connect(&self, timeout: Duration) -> Result<Connection> {
        Ok(self.link(timeout)?.connection)
    }

    pub(crate) fn link(&self, timeout: Duration) -> Result<Link> {
        // The crate sits out the whole timeout once for each command of its handshake.
        let redis = self.0.redis_settings();
        let logs_in = redis.password().is_some() || redis.protocol().supports_resp3();
        let names_library = !redis.skip_set_lib_name();
        let commands =
            u32::from(logs_in) + u32::from(redis.db() != 0) + 2 * u32::from(names_library);
        let each = timeout / commands.max(1);
        let connection = redis::Client::open(self.0.clone())
            .and_then(|client| client.get_connection_with_timeout(each));
        let link = Link {
            node: self.clone(),
            connection: connection.map_err(|error| self.error(error))?,
        };
        link.set_timeout(timeout).map_err(|e| self.error(e))?;
        Ok(link)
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

/// What fits in one packet. In majority mode each renewal blocks its connection, and Valkey 9.1.0 never
/// answers a command that it had read only part of by then.
const PIPELINE_BYTES: usize = 1200;

/// A connection that one call uses at a time, so that a wait never delays a renewal.
pub(crate) struct Link {
    pub node: Node,
    connection: Connection,
}

impl Link {
    pub fn set_timeout(&self, timeout: Duration) -> RedisResult<()> {
        self.connection.set_read_timeout(Some(timeout))?;
        self.connection.set_write_timeout(Some(timeout))
    }

    pub fn query<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        command.query(&mut self.connection)
    }

    /// Sends the commands together, each after ASKING if `asking`, and returns a reply or an error reply
    /// for each. They are no transaction, since majority mode refuses renewals in one.
    ///
    /// The crate's own pipeline would sit out the timeout once for each reply that is missing.
    pub fn exchange(
        &mut self,
        commands: &[Cmd],
        asking: bool,
    ) -> RedisResult<Vec<RedisResult<Value>>> {
        let ask = if asking {
            cmd("ASKING").get_packed_command()
        } else {
            Vec::new()
        };
        let pack = |command: &Cmd| [&ask[..], &command.get_packed_command()].concat();
        let packed: Vec<_> = commands.iter().map(pack).collect();
        let longest = packed.iter().map(Vec::len).max().unwrap_or(1);
        let mut replies = Vec::new();
        for piece in packed.chunks((PIPELINE_BYTES / longest).max(1)) {
            self.connection.send_packed_command(&piece.concat())?;
            for _ in piece {
                if asking {
                    self.connection.recv_response()?;
                }
                replies.push(self.connection.recv_response()?.extract_error());
            }
        }
        Ok(replies)
    }
}
