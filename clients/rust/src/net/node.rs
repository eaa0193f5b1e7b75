//! One server.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use redis::{ConnectionAddr, ConnectionInfo, Pipeline, RedisConnectionInfo};
use redis::{RedisError, RedisResult, Value};

use crate::error::{Error, Result};
use crate::io::driver::Task;
use crate::io::plain;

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
        let connection = plain::connect(self.without_login(), timeout);
        let mut connection = connection.map_err(|error| self.error(error))?;
        pollster::block_on(self.log_in(&mut connection, |it, commands| {
            Box::pin(async move { plain::exchange(it, &commands, timeout) })
        }))?;
        Ok(connection)
    }

    /// Names the cause of an error that came from this server.
    pub fn error(&self, error: RedisError) -> Error {
        Error::from_redis(error, self.to_string())
    }

    /// For a connection that [`Self::log_in`] then completes.
    pub(crate) fn without_login(&self) -> ConnectionInfo {
        let tcp = self.info.tcp_settings().clone().set_nodelay(true);
        let redis = RedisConnectionInfo::default().set_skip_set_lib_name();
        (self.info().clone().set_tcp_settings(tcp)).set_redis_settings(redis)
    }

    /// Logs in, and selects the database. The `redis` crate's own login drops the codes of errors.
    pub(crate) async fn log_in<C>(
        &self,
        connection: &mut C,
        exchange: impl Fn(&mut C, Pipeline) -> Task<'_, RedisResult<Vec<Value>>>,
    ) -> Result<()> {
        let check = |replies: RedisResult<Vec<Value>>| {
            let outcome = replies.and_then(|it| Value::Array(it).extract_error());
            outcome.map(drop).map_err(|error| self.error(error))
        };
        if self.may_need_no_login {
            match check(exchange(connection, redis::pipe().cmd("PING").clone()).await) {
                Err(Error::Authentication(_)) => {}
                outcome => return outcome,
            }
        }
        let (settings, mut login) = (self.info.redis_settings(), redis::pipe());
        if let Some(password) = settings.password() {
            login.cmd("AUTH").arg(settings.username()).arg(password);
        }
        if settings.db() != 0 {
            login.cmd("SELECT").arg(settings.db());
        }
        if login.is_empty() {
            return Ok(());
        }
        check(exchange(connection, login).await)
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
