//! The ways to lock in Redis that are compared: their commands, and the replies that mean success.

use std::sync::LazyLock;

use holdfast_testkit::{Builder, Connection, Flavour, Reply, args};
use redis::{Cmd, Script};

use crate::product::Product;

/// Longer than any run, so that only the leases that are meant to lapse do.
pub const LEASE_MS: u64 = 3_600_000;

/// 60 bytes of `HOST:PID:UUID`, as the clients make them.
pub fn owner(number: usize) -> String {
    format!("billing-7f9c6d5b8:41873:00000000-0000-4000-8000-{number:012}")
}

/// A key of 13 bytes.
pub fn key(number: usize) -> String {
    format!("lock:{number:08}")
}

const SCRIPTS: [&str; 2] = [
    include_str!("../scripts/compare_and_delete.lua"),
    include_str!("../scripts/compare_and_pexpire.lua"),
];

static HASHES: LazyLock<[String; 2]> =
    LazyLock::new(|| SCRIPTS.map(|source| Script::new(source).get_hash().to_owned()));

pub fn load_scripts(c: &mut Connection) {
    for (source, hash) in SCRIPTS.iter().zip(&*HASHES) {
        assert_eq!(c.call(["SCRIPT", "LOAD", source]), hash.as_str());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipe {
    SetDel,
    SetDelex,
    SetDelifeq,
    SetScript,
    Holdfast,
    /// With the options that Holdfast's own clients send.
    HoldfastClient,
}

impl Recipe {
    pub fn label(self) -> &'static str {
        match self {
            Self::SetDel => "`SET NX PX` + `DEL`",
            Self::SetDelex | Self::SetDelifeq => "`SET NX PX` + `DELEX` or `DELIFEQ`",
            Self::SetScript => "`SET NX PX` + script",
            Self::Holdfast => "Holdfast",
            Self::HoldfastClient => "Holdfast with `WAIT`, `HOLDS`, `TOKEN`",
        }
    }

    pub fn runs_on(self, product: &Product) -> bool {
        match self {
            Self::SetDelex => product.is_at_least(Flavour::Redis, (8, 4)),
            Self::SetDelifeq => product.is_at_least(Flavour::Valkey, (9, 0)),
            _ => true,
        }
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Holdfast | Self::HoldfastClient)
    }

    /// The others run without the module, so that nothing it does can slow them.
    pub fn server(self, product: &Product) -> Builder {
        if self.is_ours() {
            product.builder()
        } else {
            product.builder().without_module()
        }
    }

    pub fn acquire(self, key: &str, owner: &str, lease_ms: u64) -> Cmd {
        match self {
            Self::Holdfast => args!["LOCK.ACQUIRE", key, owner, lease_ms],
            Self::HoldfastClient => {
                args![
                    "LOCK.ACQUIRE",
                    key,
                    owner,
                    lease_ms,
                    "HOLDS",
                    1,
                    "WAIT",
                    60_000
                ]
            }
            _ => args!["SET", key, owner, "NX", "PX", lease_ms],
        }
    }

    /// Checks that an acquire made a new grant, and returns its token: 0 if the recipe has none.
    pub fn granted(self, reply: &Reply) -> i64 {
        match self {
            Self::Holdfast | Self::HoldfastClient => return new_grant(reply),
            _ => assert_eq!(*reply, "OK"),
        }
        0
    }

    pub fn release(self, key: &str, owner: &str, token: i64) -> Cmd {
        let [compare_and_delete, _] = &*HASHES;
        match self {
            Self::SetDel => args!["DEL", key],
            Self::SetDelex => args!["DELEX", key, "IFEQ", owner],
            Self::SetDelifeq => args!["DELIFEQ", key, owner],
            Self::SetScript => args!["EVALSHA", compare_and_delete, 1, key, owner],
            Self::Holdfast => args!["LOCK.RELEASE", key, owner],
            Self::HoldfastClient => args!["LOCK.RELEASE", key, owner, "HOLDS", 0, "TOKEN", token],
        }
    }

    /// Checks that a release freed the lock.
    pub fn released(self, reply: &Reply) {
        assert_eq!(*reply, if self.is_ours() { 0 } else { 1 }, "{self:?}");
    }

    pub fn renew(self, key: &str, owner: &str, lease_ms: u64, token: i64) -> Cmd {
        let [_, compare_and_pexpire] = &*HASHES;
        match self {
            Self::Holdfast => args!["LOCK.RENEW", key, owner, lease_ms],
            Self::HoldfastClient => args!["LOCK.RENEW", key, owner, lease_ms, "TOKEN", token],
            _ => args!["EVALSHA", compare_and_pexpire, 1, key, owner, lease_ms],
        }
    }

    /// Checks that a renewal gave the whole lease.
    pub fn renewed(self, reply: &Reply, lease_ms: u64) {
        assert_eq!(*reply, if self.is_ours() { lease_ms as i64 } else { 1 });
    }

    /// Takes these locks in one write, and returns their tokens.
    pub fn acquire_all(self, c: &mut Connection, keys: &[String]) -> Vec<i64> {
        let owner = owner(0);
        let replies = c.pipeline(keys.iter().map(|key| self.acquire(key, &owner, LEASE_MS)));
        replies.iter().map(|reply| self.granted(reply)).collect()
    }

    /// Releases in one write what [`acquire_all`](Self::acquire_all) took.
    pub fn release_all(self, c: &mut Connection, keys: &[String], tokens: &[i64]) {
        let owner = owner(0);
        let grants = keys.iter().zip(tokens);
        for reply in c.pipeline(grants.map(|(key, &token)| self.release(key, &owner, token))) {
            self.released(&reply);
        }
    }

    /// Takes and releases each lock, `depth` commands to a write.
    pub fn cycle(self, c: &mut Connection, keys: &[String], depth: usize) {
        for batch in keys.chunks(depth) {
            let tokens = self.acquire_all(c, batch);
            self.release_all(c, batch, &tokens);
        }
    }
}

/// Checks that this is a grant and not a re-entry, and returns its token.
pub fn new_grant(reply: &Reply) -> i64 {
    let grant = reply.grant();
    assert_eq!(grant.holds, 1);
    grant.token
}

pub fn keys(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(key).collect()
}

/// Asks for a Holdfast lock and waits as long as it takes.
pub fn wait_for_lock(key: &str, owner: &str) -> Cmd {
    args!["LOCK.ACQUIRE", key, owner, LEASE_MS, "WAIT", LEASE_MS]
}

/// Waits as long as it takes for the holder to change.
pub fn observe(key: &str) -> Cmd {
    args!["LOCK.OBSERVE", key, "WAIT", LEASE_MS]
}

pub fn share(key: &str, owner: &str, lease_ms: u64) -> Cmd {
    args!["LOCK.ACQUIRE", key, owner, lease_ms, "SHARED"]
}

/// Adds a shared holder for each owner's number, in one write.
pub fn share_all(c: &mut Connection, key: &str, owners: &[usize], lease_ms: u64) {
    for reply in c.pipeline(owners.iter().map(|&n| share(key, &owner(n), lease_ms))) {
        new_grant(&reply);
    }
}

/// The most holders that one key can have.
pub const MAX_HOLDERS: usize = 100_000;

/// Commands to a write, wherever a benchmark pipelines.
pub const DEPTH: usize = 250;
