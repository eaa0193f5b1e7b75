//! The ways to lock in Redis that are compared: their commands, and the replies that mean success.

use std::ops::Range;
use std::sync::LazyLock;

use holdfast_testkit::{Connection, Flavour, Reply, Server, args, wait_until};
use redis::{Cmd, Script};

use crate::product::Product;

/// Longer than any run, so that only the leases that are meant to lapse do.
pub const LEASE_MS: u64 = 3_600_000;

/// The lease of Holdfast's clients, unless the caller chooses one.
pub const USUAL_LEASE_MS: u64 = 60_000;

/// Commands to a write, wherever a benchmark pipelines.
pub const DEPTH: usize = 250;

const COMPARE_AND_DELETE: &str = "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])";

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(COMPARE_AND_DELETE));

/// Loads the script, and waits until a server with the module grants.
pub fn prepare(server: &Server) {
    let load = ["SCRIPT", "LOAD", COMPARE_AND_DELETE];
    let mut c = server.connect();
    assert_eq!(c.call(load), SCRIPT.get_hash());
    wait_until("it grants", || {
        c.info_field("lock_can_grant").is_none_or(|it| it == "1")
    });
}

/// 60 bytes of `HOST:PID:UUID`, as the clients make them.
pub fn owner(number: usize) -> String {
    format!("billing-7f9c6d5b8:41873:00000000-0000-4000-8000-{number:012}")
}

/// A key of 13 bytes.
pub fn key(number: usize) -> String {
    format!("lock:{number:08}")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipe {
    SetDelex,
    SetDelifeq,
    SetScript,
    Holdfast,
    /// With the words that Holdfast's own clients send for a wait with default options.
    HoldfastClient,
}

impl Recipe {
    pub fn label(self) -> &'static str {
        match self {
            Self::SetDelex | Self::SetDelifeq => "`SET NX PX` + `DELEX` or `DELIFEQ`",
            Self::SetScript => "`SET NX PX` + script",
            Self::Holdfast => "Holdfast, with no options",
            Self::HoldfastClient => "Holdfast, as the clients send it",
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

    pub fn acquire(self, key: &str, owner: &str, lease_ms: u64) -> Cmd {
        let lock = |options: &[&str]| args!["LOCK.ACQUIRE", key, owner, lease_ms, options];
        match self {
            Self::Holdfast => lock(&[]),
            Self::HoldfastClient => lock(&["CLAMP", "HOLDS", "1", "WAIT", "2000", "KEEP", "1000"]),
            _ => args!["SET", key, owner, "NX", "PX", lease_ms],
        }
    }

    /// Checks that an acquire made a new grant, and returns its token: 0 if the recipe has none.
    pub fn granted(self, reply: &Reply) -> i64 {
        if self.is_ours() {
            return new_grant(reply);
        }
        assert_eq!(*reply, "OK");
        0
    }

    pub fn release(self, key: &str, owner: &str, token: i64) -> Cmd {
        match self {
            Self::SetDelex => args!["DELEX", key, "IFEQ", owner],
            Self::SetDelifeq => args!["DELIFEQ", key, owner],
            Self::SetScript => args!["EVALSHA", SCRIPT.get_hash(), 1, key, owner],
            Self::Holdfast => args!["LOCK.RELEASE", key, owner],
            Self::HoldfastClient => args!["LOCK.RELEASE", key, owner, "HOLDS", 0, "TOKEN", token],
        }
    }

    /// Checks that a release freed the lock.
    pub fn released(self, reply: &Reply) {
        assert_eq!(*reply, if self.is_ours() { 0 } else { 1 }, "{self:?}");
    }

    /// Takes and releases each lock, with an owner of its own, `depth` commands to a write.
    pub fn cycle(self, c: &mut Connection, locks: Range<usize>, depth: usize) {
        let locks = Vec::from_iter(locks.map(|number| (key(number), owner(number))));
        for batch in locks.chunks(depth) {
            let acquire =
                |(key, owner): &(String, String)| self.acquire(key, owner, USUAL_LEASE_MS);
            let grants = batch.iter().zip(c.pipeline(batch.iter().map(acquire)));
            let releases =
                grants.map(|((key, owner), it)| self.release(key, owner, self.granted(&it)));
            for reply in c.pipeline(releases) {
                self.released(&reply);
            }
        }
    }
}

/// Checks that this is a grant and not a re-entry, and returns its token.
pub fn new_grant(reply: &Reply) -> i64 {
    let grant = reply.grant();
    assert_eq!(grant.holds, 1);
    grant.token
}

/// Asks for a Holdfast lock and waits as long as it takes.
pub fn wait_for_lock(key: &str, owner: &str) -> Cmd {
    args!["LOCK.ACQUIRE", key, owner, LEASE_MS, "WAIT", LEASE_MS]
}
