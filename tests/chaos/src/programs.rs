//! The server and the clients that a run uses.

use std::path::PathBuf;

use holdfast_testkit::{Builder, Server};

pub struct Programs {
    server: PathBuf,
    pub server_name: String,
    /// The command of each client's driver.
    pub drivers: Vec<String>,
}

impl Programs {
    pub fn new(server: PathBuf, drivers: &[String]) -> Self {
        let sample = Server::builder().binary(&server).start();
        let (major, minor) = sample.version();
        Self {
            server,
            server_name: format!("{:?} {major}.{minor}", sample.flavour()),
            drivers: drivers.to_vec(),
        }
    }

    pub fn server(&self) -> Builder {
        Server::builder().binary(&self.server)
    }
}
