//! A replica dials with whatever certificates the server's own replication accepts.

use std::process::Command;

use holdfast_testkit::Builder;
use tempfile::TempDir;

use super::rig::*;
use crate::support::*;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";

struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(TempDir::with_prefix("holdfast-tls-").unwrap())
    }

    fn openssl(&self, words: &str) -> String {
        let mut command = Command::new("openssl");
        let command = command.args(words.split(' ')).current_dir(&self.0);
        let output = command.output().expect("openssl runs");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Makes `name.crt` and `name.key`.
    fn self_sign(&self, name: &str, options: &str) {
        let files = format!("-keyout {name}.key -out {name}.crt");
        self.openssl(&format!(
            "req -x509 -subj /CN={name} {NEW_KEY} {files} {options}"
        ));
    }

    /// `prefix` is `tls` or `tls-client`.
    fn identity(&self, prefix: &str, name: &str) -> String {
        let path = self.0.path().join(name);
        let path = path.display();
        format!("{prefix}-cert-file {path}.crt\n{prefix}-key-file {path}.key")
    }

    fn node(&self, name: &str, authority: &str) -> Builder {
        let authority = self.0.path().join(format!("{authority}.crt"));
        let node = node().mutual_tls().config(self.identity("tls", name));
        node.config(format!("tls-ca-cert-file {authority:?}"))
    }
}

#[track_caller]
fn assert_fails_over(node: &Builder) {
    let mut trio = Group::start(node, 3);
    let token = hold(&trio[0], "k");
    trio.sync(1);
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn certificates_from_an_authority() {
    assert_fails_over(&node().mutual_tls());
}

#[test]
fn a_self_signed_certificate_whose_key_has_a_passphrase() {
    let files = Files::new();
    files.self_sign("node", "-passout pass:secret");
    assert_fails_over(
        &files
            .node("node", "node")
            .config("tls-key-file-pass secret"),
    );
}

#[test]
fn a_version_1_certificate_over_tls_1_2() {
    let files = Files::new();
    files.self_sign("ca", "-noenc");
    let request = format!("req -subj /CN=node {NEW_KEY} -noenc -keyout node.key");
    // OpenSSL makes version 1 by default until 3.2, and from then on only with this option.
    if files.openssl("version").as_str() < "OpenSSL 3.2" {
        files.openssl(&format!("{request} -out node.csr"));
        files.openssl("x509 -req -in node.csr -CA ca.crt -CAkey ca.key -out node.crt");
    } else {
        let options = "-config /dev/null -x509v1 -CA ca.crt -CAkey ca.key -out node.crt";
        files.openssl(&format!("{request} {options}"));
    }
    assert_mentions(&files.openssl("x509 -in node.crt -text"), "Version: 1");
    assert_fails_over(&files.node("node", "ca").config("tls-protocols TLSv1.2"));
}

#[test]
fn a_separate_certificate_for_dialing() {
    let files = Files::new();
    files.self_sign("ca", "-noenc");
    let signed = "-CA ca.crt -CAkey ca.key -addext extendedKeyUsage";
    files.self_sign("server", &format!("-noenc {signed}=serverAuth"));
    files.self_sign(
        "client",
        &format!("-passout pass:secret {signed}=clientAuth"),
    );
    let node = files.node("server", "ca");
    let node = node.config(files.identity("tls-client", "client"));
    assert_fails_over(&node.config("tls-client-key-file-pass secret"));
}

#[test]
fn a_replica_does_not_follow_a_primary_whose_certificate_it_does_not_trust() {
    let files = Files::new();
    files.self_sign("primary", "-noenc");
    files.self_sign("replica", "-noenc");
    let nodes = ["primary", "replica"].map(|name| files.node(name, "replica"));
    let pair = Group::unformed(&nodes);
    // By now it could have joined many times over.
    wait_for_reason(&pair[0], "none");
    wait_for_log(&pair[1], "certificate verify failed");
    assert_eq!(info(&pair[1], "group_id"), "none");

    let trusted = files.0.path().join("primary.crt");
    let setting = format!("CONFIG SET tls-ca-cert-file {}", trusted.display());
    pair[1].connect().ok(setting);
    pair.wait_until_formed(0, &[1]);
}
