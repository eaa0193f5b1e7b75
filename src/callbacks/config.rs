//! The server's own settings that bear on the journal. With CONFIG renamed away, each reads as unset.

use std::cell::Cell;
use std::ffi::OsString;
use std::mem;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::group;
use crate::binding::{Context, Flags, MainThread, server};
use crate::node::{self, Credentials, Tls, dialer};
use crate::settings;

static IS_READABLE: MainThread<Cell<bool>> = MainThread::new(Cell::new(true));
static SYNCS_AOF: MainThread<Cell<bool>> = MainThread::new(Cell::new(false));
static NODE_TIMEOUT_MS: MainThread<Cell<usize>> = MainThread::new(Cell::new(0));

/// At the last cron, so that the AOF has been synced since.
static WAS_SWEPT: MainThread<Cell<bool>> = MainThread::new(Cell::new(false));

pub(super) fn is_readable(context: Context<'_>) -> bool {
    IS_READABLE.get(context).get()
}

/// 0 outside a Cluster. It is for those who may not use `CONFIG GET`, which shows passwords too.
pub(super) fn node_timeout_ms(context: Context<'_>) -> usize {
    match server::flags(context).contains(Flags::CLUSTER) {
        true => NODE_TIMEOUT_MS.get(context).get(),
        false => 0,
    }
}

/// At the start, and after each change.
pub(super) fn tell_node(context: Context<'_>) {
    let config = Config::read(context);
    IS_READABLE.get(context).set(config.is_readable);
    SYNCS_AOF.get(context).set(config.syncs_aof_before_replying);
    NODE_TIMEOUT_MS.get(context).set(config.node_timeout_ms);
    dialer::set_credentials(config.credentials);
    let is_aof_weakened = node::with(|node| {
        let facts = node.facts();
        facts.settings = settings::group().unwrap_or(facts.settings);
        facts.may_join = config.may_join;
        !syncs_aof(context) && mem::take(&mut facts.aof_has_all)
    });
    group::poll(context);
    if is_aof_weakened == Some(true) {
        node::sync_now();
    }
    node::poll_soon(context);
}

/// At each cron. The keyspace is swept if it holds the journal's locks and no others.
pub(super) fn note_whether_aof_has_all(context: Context<'_>, is_swept: bool) {
    let has_all = WAS_SWEPT.get(context).replace(is_swept) && is_swept && syncs_aof(context);
    let had_all = node::with(|node| node.facts().aof_has_all) == Some(true);
    let has_all = has_all && (had_all || is_aof_complete(context));
    node::with(|node| node.facts().aof_has_all = has_all);
}

/// An AOF that has just been turned on is stale until its first rewrite has succeeded.
fn is_aof_complete(context: Context<'_>) -> bool {
    let fields = [
        c"aof_rewrite_in_progress",
        c"aof_rewrite_scheduled",
        c"aof_last_bgrewrite_status",
    ];
    context.info_texts(c"persistence", fields) == ["0", "0", "ok"].map(|it| Some(it.into()))
}

fn syncs_aof(context: Context<'_>) -> bool {
    SYNCS_AOF.get(context).get() && server::flags(context).contains(Flags::AOF)
}

struct Config {
    is_readable: bool,
    credentials: Credentials,
    may_join: bool,
    node_timeout_ms: usize,
    /// If the AOF is on. With I/O threads, Redis 8 can reply before it has written.
    syncs_aof_before_replying: bool,
}

impl Config {
    fn read(context: Context<'_>) -> Self {
        let names = "get bind-source-addr tls-* replica-priority appendfsync \
                     no-appendfsync-on-rewrite io-threads masterauth masteruser \
                     cluster-node-timeout";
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
            node_timeout_ms: (text("cluster-node-timeout").and_then(|it| it.parse().ok()))
                .unwrap_or(0),
            syncs_aof_before_replying: is("appendfsync", "always")
                && is("no-appendfsync-on-rewrite", "no")
                && is("io-threads", "1"),
        }
    }
}
