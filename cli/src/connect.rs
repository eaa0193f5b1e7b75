//! From options to a client.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use holdfast_client::{Client, Deployment, Error, Node, Result, Service};
use redis::{ClientTlsConfig, ConnectionAddr, TlsCertificates};

use crate::words::duration;

#[derive(clap::Args)]
#[group(id = "connection")]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss://, unix:// or redis-sentinel://; repeat for a cluster's nodes
    #[arg(short, long, global = true, env = "REDIS_URL", hide_env_values = true)]
    #[arg(default_value = "redis://127.0.0.1:6379")]
    url: Vec<String>,
    /// A Sentinel to ask for the primary, whose credentials --url then gives; repeat for more
    #[arg(long, global = true, value_name = "URL", requires = "service")]
    sentinel: Vec<String>,
    /// The name under which the Sentinels know the primary
    #[arg(long, global = true, value_name = "NAME")]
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
        Ok(Client::open(self.deployment()?)?.timeout(self.connect_timeout))
    }

    pub fn deployment(&self) -> Result<Deployment> {
        let nodes = |urls: &[String]| urls.iter().map(Node::new).collect::<Result<_>>();
        let mut deployment = match (&self.url[..], &self.service) {
            ([url], name) if self.sentinel.is_empty() => {
                Deployment::from_url(url, name.as_deref())?
            }
            (urls, None) => Deployment {
                nodes: nodes(urls)?,
                service: None,
            },
            ([url], Some(name)) => Deployment {
                nodes: nodes(&self.sentinel)?,
                service: Some(Service {
                    name: name.clone(),
                    primary: Node::new(url)?,
                }),
            },
            _ => {
                return Err(invalid(
                    "with --service, give one --url: the Sentinels name the primary",
                ));
            }
        };
        let primary = deployment.service.as_mut().map(|it| &mut it.primary);
        let uses_tls =
            |node: &&mut Node| matches!(node.info().addr(), ConnectionAddr::TcpTls { .. });
        let secure = Vec::from_iter(deployment.nodes.iter_mut().chain(primary).filter(uses_tls));
        if secure.is_empty() && (self.cacert.is_some() || self.cert.is_some()) {
            return Err(invalid("--cacert and --cert need a rediss:// URL"));
        }
        let certificates = self.certificates()?;
        for node in secure {
            let client =
                redis::Client::build_with_tls(node.info().clone(), certificates.clone())
                    .map_err(|error| invalid(format!("cannot use the certificates: {error}")))?;
            *node = node.at(client.get_connection_info().addr().clone());
        }
        Ok(deployment)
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

fn read(file: &Option<PathBuf>) -> Result<Option<Vec<u8>>> {
    let read = |path| fs::read(path).map_err(|e| invalid(format!("cannot read {path:?}: {e}")));
    file.as_ref().map(read).transpose()
}

fn invalid(problem: impl Into<String>) -> Error {
    Error::Invalid(problem.into())
}
