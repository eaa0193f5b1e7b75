//! One server.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use redis::{ConnectionAddr, ConnectionInfo, Pipeline, RedisConnectionInfo, RedisError, Value};

use crate::error::{Error, Result};
use crate::io::blocking::plain_connection;

/// A server of the deployment. It displays as its address, without credentials.
#[derive(Clone)]
pub struct Node {
    info: Arc<ConnectionInfo>,
    /// A Sentinel that is given the primary's login may have no use for it.
    pub(crate) may_need_no_login: bool,
}

impl From<ConnectionInfo> for Node {
    fn from(info: ConnectionInfo) -> Self {
        Self {
            info: info.into(),
            may_need_no_login: false,
        }
    }
}

impl Node {
    /// Its address, login, database and TLS settings.
    pub fn info(&self) -> &ConnectionInfo {
        &self.info
    }

    /// This server at another address, such as one that has certificates.
    #[must_use]
    pub fn at(&self, address: ConnectionAddr) -> Self {
        let info = self.info().clone().set_addr(address).into();
        Self { info, ..*self }
    }

    /// Another server, reached with the same credentials. An empty host is this server's host.
    pub fn sibling(&self, new_host: &str, new_port: u16) -> Self {
        let mut address = self.info.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } => {
                if !new_host.is_empty() {
                    new_host.clone_into(host);
                }
                *port = new_port;
            }
            _ => address = ConnectionAddr::Tcp(new_host.to_owned(), new_port),
        }
        self.at(address)
    }

    /// Opens a plain connection, on which each read and write may take `timeout`.
    pub fn connect(&self, timeout: Duration) -> Result<redis::Connection> {
        let error = |error| self.error(error);
        let mut connection = plain_connection(self.without_login(), timeout).map_err(error)?;
        let is_open = self.may_need_no_login && redis::cmd("PING").exec(&mut connection).is_ok();
        if let Some(login) = self.login().filter(|_| !is_open) {
            (connection.send_packed_command(&login.get_packed_pipeline())).map_err(error)?;
            let replies = (0..login.len()).map(|_| connection.recv_response().map_err(error));
            self.check_login(replies.collect::<Result<_>>()?)?;
        }
        Ok(connection)
    }

    /// Names the cause of an error that came from this server.
    pub fn error(&self, error: RedisError) -> Error {
        Error::from_redis(error, self.to_string())
    }

    /// The `redis` crate's own login drops the codes of errors, so it is sent as ordinary commands.
    pub(crate) fn without_login(&self) -> ConnectionInfo {
        let tcp = self.info.tcp_settings().clone().set_nodelay(true);
        let redis = RedisConnectionInfo::default().set_skip_set_lib_name();
        (self.info().clone().set_tcp_settings(tcp)).set_redis_settings(redis)
    }

    pub(crate) fn login(&self) -> Option<Pipeline> {
        let (settings, mut login) = (self.info.redis_settings(), redis::pipe());
        if let Some(password) = settings.password() {
            login.cmd("AUTH").arg(settings.username()).arg(password);
        }
        if settings.db() != 0 {
            login.cmd("SELECT").arg(settings.db());
        }
        (!login.is_empty()).then_some(login)
    }

    pub(crate) fn check_login(&self, replies: Vec<Value>) -> Result<()> {
        let outcome = Value::Array(replies).extract_error();
        outcome.map(drop).map_err(|error| self.error(error))
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.info.addr() == other.info.addr()
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
            self.info.addr()
        {
            (host, port).hash(state);
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.addr().fmt(f)
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({self})")
    }
}
