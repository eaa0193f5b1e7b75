//! Who takes which lock and how, and the commands that say so. Each is safe to send twice.

use std::time::Duration;

use redis::Cmd;

use crate::error::{Error, Result};

/// The longest lease, wait and linger that the server takes.
pub const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);
/// Any clock can add this much.
pub const FOREVER: Duration = LONGEST.saturating_mul(100);
const DEFAULT_LEASE: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub struct Terms {
    pub keys: Vec<Vec<u8>>,
    pub owner: Vec<u8>,
    /// The caller chose the owner, and may use it again.
    pub is_named: bool,
    pub mode: Mode,
    pub chosen_lease: Option<Duration>,
    pub chosen_notice: Option<Duration>,
    pub linger: Option<Duration>,
    pub without_watchdog: bool,
    pub detect: bool,
    pub min_hold: Duration,
    pub max_hold: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    pub is_shared: bool,
    pub limit: Option<u32>,
    pub weight: Option<u32>,
}

impl Mode {
    pub const EXCLUSIVE: Self = Self {
        is_shared: false,
        limit: None,
        weight: None,
    };
    pub const SHARED: Self = Self {
        is_shared: true,
        ..Self::EXCLUSIVE
    };

    /// Whether a holder in this mode has all that `nested` asks for.
    pub fn covers(self, nested: Self) -> bool {
        let limit = |it: Self| it.limit.unwrap_or(if it.is_shared { u32::MAX } else { 1 });
        let weight = |it: Self| it.weight.unwrap_or(1);
        limit(self) == 1 || (limit(nested) >= limit(self) && weight(nested) <= weight(self))
    }
}

impl Terms {
    pub fn of(keys: Vec<Vec<u8>>) -> Self {
        Self {
            keys,
            ..Self::default()
        }
    }

    pub fn lease(&self) -> Duration {
        self.chosen_lease.unwrap_or(DEFAULT_LEASE)
    }

    /// The part of `ttl` that the holder can count on, given that its connection may close.
    pub fn safe_part(&self, ttl: Duration) -> Duration {
        let linger = self.linger.filter(|linger| !linger.is_zero());
        linger.map_or(ttl, |linger| ttl.min(linger))
    }

    pub fn validate(&self) -> Result<()> {
        let problem = if self.keys.is_empty() {
            "a lock needs at least one key"
        } else if self.keys.len() > 1 && self.mode.limit.is_some() {
            "a semaphore has one key"
        } else if self.mode.weight.is_some() && self.mode.limit.is_none() {
            "only a semaphore takes a weight"
        } else if !(Duration::from_millis(1)..=LONGEST).contains(&self.lease()) {
            "the lease must be from 1 ms to 366 days"
        } else if self.chosen_notice > Some(self.safe_part(self.lease()) / 2) {
            "the notice must be at most half of the lease, and of any linger"
        } else if self.min_hold > LONGEST {
            "the minimum hold must be at most 366 days"
        } else if self.max_hold.is_some_and(|hold| hold.is_zero()) {
            "the maximum hold must be more than 0"
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }

    /// `keep` is for a slice of a wait that is not the last.
    pub fn acquire(&self, wait: Duration, keep: Option<Duration>) -> Cmd {
        let mut command = self.command("LOCK.ACQUIRE", 0);
        if self.keys.len() > 1 {
            command.clear();
            command.arg(("LOCK.MACQUIRE", self.keys.len(), &self.keys, &self.owner));
        }
        add_lease(&mut command, self.chosen_lease).arg(("HOLDS", 1));
        command.arg(self.mode.is_shared.then_some("SHARED"));
        command.arg(self.mode.limit.map(|limit| ("LIMIT", limit)));
        command.arg(self.mode.weight.map(|weight| ("WEIGHT", weight)));
        command.arg(option("EPHEMERAL", self.linger));
        if !wait.is_zero() {
            command
                .arg(option("WAIT", Some(wait)))
                .arg(option("KEEP", keep));
            command.arg(self.detect.then_some("DETECT"));
        }
        command
    }

    /// With `binds`, an ephemeral grant is entered again, which binds it to the connection that carries
    /// this. SHARED is the loosest mode, so it fits every holder.
    pub fn renew(&self, key: usize, token: u64, lease: Option<Duration>, binds: bool) -> Cmd {
        let linger = option("EPHEMERAL", self.linger).filter(|_| binds);
        let mut command = self.command(if binds { "LOCK.ACQUIRE" } else { "LOCK.RENEW" }, key);
        add_lease(&mut command, lease).arg(("TOKEN", token));
        command.arg(linger.map(|it| (it, "HOLDS", 1, "SHARED")));
        command
    }

    pub fn command(&self, name: &str, key: usize) -> Cmd {
        let key = &self.keys[key];
        let mut command = Cmd::with_capacity(16, key.len() + self.owner.len() + 100);
        command.arg((name, key, &self.owner));
        command
    }
}

/// Only the default lease may shrink to the server's limit.
fn add_lease(command: &mut Cmd, chosen: Option<Duration>) -> &mut Cmd {
    command.arg(millis(chosen.unwrap_or(DEFAULT_LEASE)));
    command.arg(chosen.is_none().then_some("CLAMP"))
}

pub fn option(name: &str, time: Option<Duration>) -> Option<(&str, u64)> {
    time.map(|time| (name, millis(time)))
}

/// Whole milliseconds, rounded up.
pub fn millis(time: Duration) -> u64 {
    (time.as_nanos().div_ceil(1_000_000).try_into()).unwrap_or(u64::MAX)
}
