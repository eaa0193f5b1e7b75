//! Where a client's servers are.

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo};

use super::node::Node;
use super::url::Url;
use crate::error::{Error, Result};

/// A server, some nodes of a cluster, or the Sentinels of a primary.
#[derive(Clone, Debug)]
pub struct Deployment {
    /// Those to ask first.
    pub nodes: Vec<Node>,
    /// If this is set, the `nodes` are Sentinels.
    pub service: Option<Service>,
}

/// What Sentinels watch.
#[derive(Clone, Debug)]
pub struct Service {
    /// What they call it.
    pub name: String,
    /// Has the login, database and TLS settings of the primary, but not its address.
    pub primary: Node,
}

impl Deployment {
    /// Reads a URL. `service` is the primary's name, for a URL of Sentinels that does not give it.
    pub fn from_url(text: &str, service: Option<&str>) -> Result<Self> {
        let invalid = |problem: &str| Error::Invalid(format!("the URL is not valid: {problem}"));
        let url = Url::parse(text, service).map_err(|problem| invalid(&problem))?;
        let login = settings(url.user, url.password);
        let database = url.database.unwrap_or(0).into();
        let server = node(&url.addresses[0], login.clone().set_db(database))?;
        let name = match (url.names_sentinels, url.service) {
            (true, Some(name)) => name,
            (true, None) => {
                return Err(invalid(
                    "end it with #NAME, as the Sentinels call the primary",
                ));
            }
            (false, Some(_)) => {
                return Err(invalid(
                    "it names no Sentinel; start it with redis-sentinel://",
                ));
            }
            (false, None) => return server.deployment(),
        };
        let own_login = settings(url.sentinel_user, url.sentinel_password);
        let has_own = own_login.password().is_some();
        let mut sentinel = node(&url.addresses[0], if has_own { own_login } else { login })?;
        sentinel.may_need_no_login = !has_own;
        Ok(Self {
            nodes: url
                .addresses
                .into_iter()
                .map(|it| sentinel.at(it))
                .collect(),
            service: Some(Service {
                name,
                primary: server,
            }),
        })
    }
}

fn settings(user: Option<String>, password: Option<String>) -> RedisConnectionInfo {
    let settings = RedisConnectionInfo::default();
    match (user, password) {
        (Some(user), password) => {
            (settings.set_username(user)).set_password(password.unwrap_or_default())
        }
        (None, Some(password)) => settings.set_password(password),
        (None, None) => settings,
    }
}

fn node(address: &ConnectionAddr, settings: RedisConnectionInfo) -> Result<Node> {
    Ok(info(address.clone())?.set_redis_settings(settings).into())
}

fn info(address: impl IntoConnectionInfo) -> Result<ConnectionInfo> {
    (address.into_connection_info()).map_err(|error| Error::Invalid(error.to_string()))
}

/// Reads the URL of one server as a client does: each part is honoured, or refused.
pub fn parse_url(text: &str) -> Result<ConnectionInfo> {
    Ok(Node::new(text)?.info().clone())
}

impl Node {
    /// The one server that an address names. This does not connect.
    pub fn new(address: impl Address) -> Result<Self> {
        let Deployment { nodes, service } = address.deployment()?;
        match (&nodes[..], service) {
            ([node], None) => Ok(node.clone()),
            _ => Err(Error::invalid("a URL of Sentinels must be the only URL")),
        }
    }
}

/// A URL, a host and port, or the `redis` crate's [`ConnectionInfo`].
pub trait Address {
    /// The servers that it names.
    fn deployment(self) -> Result<Deployment>;
}

macro_rules! addresses {
    ($($kind:ty => |$it:ident| $deployment:expr;)*) => {$(
        impl Address for $kind {
            fn deployment(self) -> Result<Deployment> {
                let $it = self;
                $deployment
            }
        }
    )*};
}

addresses! {
    Deployment => |it| Ok(it);
    Node => |it| Ok(Deployment { nodes: vec![it], service: None });
    &str => |it| Deployment::from_url(it, None);
    String => |it| it.as_str().deployment();
    &String => |it| it.as_str().deployment();
    url::Url => |it| it.as_str().deployment();
    ConnectionInfo => |it| Node::from(it).deployment();
    ConnectionAddr => |it| info(it)?.deployment();
}

impl<Host: Into<String>> Address for (Host, u16) {
    fn deployment(self) -> Result<Deployment> {
        info(self)?.deployment()
    }
}
