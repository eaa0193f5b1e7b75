//! From options to a client.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use holdfast_client::{Client, Error, Node, Result, host_label, parse_url};
use redis::{ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, TlsCertificates};

use crate::words::duration;

#[derive(clap::Args)]
#[group(id = "connection")]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS; repeat for a cluster's nodes
    #[arg(short, long, global = true, env = "REDIS_URL", hide_env_values = true)]
    #[arg(default_value = "redis://127.0.0.1:6379")]
    url: Vec<String>,
    /// A Sentinel to ask for the primary, whose credentials --url then gives; repeat for more
    #[arg(long, global = true, value_name = "URL", requires = "service")]
    sentinel: Vec<String>,
    /// The name under which the Sentinels know the primary
    #[arg(long, global = true, value_name = "NAME", requires = "sentinel")]
    service: Option<String>,
    /// How long to keep trying a server that does not answer
    #[arg(long, global = true, value_name = "TIME", default_value = "5s", value_parser = duration)]
    pub connect_timeout: Duration,
    /// Trust these certificates (PEM) in place of the system's
    #[arg(long, global = true, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// The client's certificate (PEM)
    #[arg(long, global = true, value_name = "FILE", requires = "cert_key")]
    cert: Option<PathBuf>,
    /// The private key (PEM) of --cert
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    cert_key: Option<PathBuf>,
}

impl Options {
    pub fn client(&self) -> Result<Client> {
        if self.connect_timeout.is_zero() {
            return Err(invalid("--connect-timeout must be more than 0"));
        }
        let (mut nodes, sentinels) = (self.servers(&self.url)?, self.servers(&self.sentinel)?);
        let client = match &self.service {
            Some(_) if nodes.len() > 1 => Err(invalid(
                "with --sentinel, give one --url: the Sentinels name the primary",
            )),
            Some(service) => Client::sentinel(sentinels, service, nodes.remove(0)),
            None => Client::cluster(nodes),
        }?;
        let mut all_urls = self.url.iter().chain(&self.sentinel);
        if (self.cacert.is_some() || self.cert.is_some()) && !all_urls.any(|url| uses_tls(url)) {
            return Err(invalid("--cacert and --cert need a rediss:// URL"));
        }
        Ok(client.timeout(self.connect_timeout).label(host_label()))
    }

    /// What `--url` names.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        self.servers(&self.url)?
            .into_iter()
            .map(Node::new)
            .collect()
    }

    /// What `--sentinel` and `--service` name, if they are given.
    pub fn sentinels(&self) -> Result<Option<(Vec<Node>, &str)>> {
        let sentinels = self.servers(&self.sentinel)?.into_iter().map(Node::new);
        Ok(Some(sentinels.collect::<Result<_>>()?).zip(self.service.as_deref()))
    }

    fn servers(&self, urls: &[String]) -> Result<Vec<ConnectionInfo>> {
        urls.iter().map(|url| self.server(url)).collect()
    }

    fn server(&self, url: &str) -> Result<ConnectionInfo> {
        // A password with a bare / ? or # parses as an address, which errors would then show.
        let parsed = redis::parse_redis_url(url).filter(|parsed| {
            let after_host = [Some(parsed.path()), parsed.query(), parsed.fragment()];
            !parsed.has_host() || !after_host.iter().flatten().any(|part| part.contains('@'))
        });
        parsed.ok_or_else(|| {
            invalid(
                "the URL is not valid: expected redis://[USER:PASSWORD@]HOST[:PORT][/DB] \
                 or rediss://, with the password percent-encoded",
            )
        })?;
        let info = parse_url(url)?;
        match info.addr() {
            ConnectionAddr::TcpTls { insecure: true, .. } => Err(invalid(
                "#insecure is not supported; name the server's certificate authority with --cacert",
            )),
            ConnectionAddr::TcpTls { .. } => {
                let client = redis::Client::build_with_tls(info, self.certificates()?)
                    .map_err(|error| invalid(format!("cannot use the certificates: {error}")))?;
                Ok(client.get_connection_info().clone())
            }
            _ => Ok(info),
        }
    }

    fn certificates(&self) -> Result<TlsCertificates> {
        let identity = read(&self.cert)?.zip(read(&self.cert_key)?);
        Ok(TlsCertificates {
            root_cert: read(&self.cacert)?,
            client_tls: identity.map(|(client_cert, client_key)| ClientTlsConfig {
                client_cert,
                client_key,
            }),
        })
    }
}

fn uses_tls(url: &str) -> bool {
    let info = url.into_connection_info();
    info.is_ok_and(|info| matches!(info.addr(), ConnectionAddr::TcpTls { .. }))
}

fn read(file: &Option<PathBuf>) -> Result<Option<Vec<u8>>> {
    let read = |path| fs::read(path).map_err(|e| invalid(format!("cannot read {path:?}: {e}")));
    file.as_ref().map(read).transpose()
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::Invalid(problem.into())
}
