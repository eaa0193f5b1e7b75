//! The server's own settings that bear on the journal. With CONFIG renamed away, each reads as unset.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::binding::Context;
use crate::node::{Credentials, Tls};

pub(super) struct Config {
    pub is_readable: bool,
    pub credentials: Credentials,
    pub may_join: bool,
    /// If the AOF is on. With I/O threads, Redis 8 can reply before it has written.
    pub syncs_aof_before_replying: bool,
}

impl Config {
    pub fn read(context: Context<'_>) -> Self {
        let names = "get bind-source-addr tls-* replica-priority appendfsync \
                     no-appendfsync-on-rewrite io-threads masterauth masteruser";
        let words = Vec::from_iter(names.split(' ').map(str::as_bytes));
        let pairs = context
            .call_for_strings(c"config", &words)
            .unwrap_or_default();
        let bytes = |name: &str| {
            let mut pairs = pairs.as_chunks().0.iter();
            let [_, value] = pairs.find(|[other, _]| other == name.as_bytes())?;
            Some(value.clone()).filter(|value| !value.is_empty())
        };
        let text = |name: &str| String::from_utf8(bytes(name)?).ok();
        let is = |name, value| text(name).is_some_and(|it| it == value);
        let path = |name: &str| bytes(name).map(OsString::from_vec).map(PathBuf::from);

        let own = match bytes("tls-client-cert-file") {
            Some(_) => "tls-client",
            None => "tls",
        };
        let tls = is("tls-replication", "yes").then(|| Tls {
            certificate: path(&format!("{own}-cert-file")).unwrap_or_default(),
            key: path(&format!("{own}-key-file")).unwrap_or_default(),
            passphrase: bytes(&format!("{own}-key-file-pass")).unwrap_or_default(),
            authorities_file: path("tls-ca-cert-file"),
            authorities_dir: path("tls-ca-cert-dir"),
            ciphers: text("tls-ciphers"),
            ciphersuites: text("tls-ciphersuites"),
        });
        Self {
            is_readable: !pairs.is_empty(),
            credentials: Credentials {
                user: bytes("masteruser"),
                password: bytes("masterauth"),
                source: text("bind-source-addr").and_then(|it| it.parse().ok()),
                tls,
            },
            may_join: !is("replica-priority", "0"),
            syncs_aof_before_replying: is("appendfsync", "always")
                && is("no-appendfsync-on-rewrite", "no")
                && is("io-threads", "1"),
        }
    }
}
