//! TLS to the primary, set up as the server sets up its own replication link.

use std::error::Error;
use std::fs;
use std::net::TcpStream;
use std::path::PathBuf;

use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslStream, SslVerifyMode};

/// The server's `tls-*` settings, as they apply to a client.
#[derive(Clone, PartialEq, Eq)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub passphrase: Vec<u8>,
    pub authorities_file: Option<PathBuf>,
    pub authorities_dir: Option<PathBuf>,
    pub ciphers: Option<String>,
    pub ciphersuites: Option<String>,
}

impl Tls {
    /// It reads the files each time, so a renewed certificate is used. As in replication, the primary's
    /// certificate must come from those authorities, and need not name its host.
    pub(super) fn start(&self, socket: TcpStream) -> Result<SslStream<TcpStream>, Box<dyn Error>> {
        let mut context = SslContext::builder(SslMethod::tls_client())?;
        context.set_verify(SslVerifyMode::PEER);
        let (file, dir) = (&self.authorities_file, &self.authorities_dir);
        context.load_verify_locations(file.as_deref(), dir.as_deref())?;
        context.set_certificate_chain_file(&self.certificate)?;
        let key = PKey::private_key_from_pem_passphrase(&fs::read(&self.key)?, &self.passphrase)?;
        context.set_private_key(&key)?;
        if let Some(ciphers) = &self.ciphers {
            context.set_cipher_list(ciphers)?;
        }
        if let Some(suites) = &self.ciphersuites {
            context.set_ciphersuites(suites)?;
        }
        Ok(Ssl::new(&context.build())?.connect(socket)?)
    }
}
