//! Mutual TLS between servers, with certificates from the openssl command.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use crate::Builder;

/// In the server's directory.
pub(crate) const TLS_DIR: &str = "tls";
const FILES: [&str; 3] = ["ca.crt", "node.crt", "node.key"];

impl Builder {
    /// Replication and Sentinels then use TLS, and each end must show a certificate. That takes a
    /// second port, the [`peer_port`](crate::Server::peer_port). Tests still connect without TLS.
    /// The files are `tls/ca.crt`, `tls/node.crt` and `tls/node.key`, and the same for every server.
    pub fn mutual_tls(mut self) -> Self {
        static CONTENTS: LazyLock<[Vec<u8>; 3]> = LazyLock::new(make_certificates);
        self.mutual_tls = true;
        for (name, contents) in FILES.iter().zip(&*CONTENTS) {
            self = self.file(Path::new(TLS_DIR).join(name), contents.clone());
        }
        self
    }
}

/// A `ca.crt` that has signed no server's certificate.
pub fn unrelated_authority() -> Vec<u8> {
    let [authority, ..] = make_certificates();
    authority
}

pub(crate) fn config_text(dir: &Path, port: u16) -> String {
    let [authority, certificate, key] = FILES.map(|name| dir.join(TLS_DIR).join(name));
    format!(
        "tls-port {port}\ntls-replication yes\ntls-auth-clients yes\n\
        tls-ca-cert-file {authority:?}\ntls-cert-file {certificate:?}\ntls-key-file {key:?}\n"
    )
}

fn make_certificates() -> [Vec<u8>; 3] {
    let dir = TempDir::with_prefix("holdfast-tls-").expect("a temporary directory");
    for options in [
        "-subj /CN=authority -keyout ca.key -out ca.crt",
        "-subj /CN=node -keyout node.key -out node.crt -CA ca.crt -CAkey ca.key \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:localhost",
    ] {
        let output = Command::new("openssl")
            .args(
                "req -x509 -noenc -days 30 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '),
            )
            .args(options.split_whitespace())
            .current_dir(&dir)
            .output()
            .expect("openssl runs");
        assert!(output.status.success(), "{output:?}");
    }
    FILES.map(|name| fs::read(dir.path().join(name)).expect("openssl wrote the file"))
}
