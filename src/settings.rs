//! The `lock.*` settings. A `loadmodule` argument replaces a default, and redis.conf overrides both.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use holdfast_core::group::Settings;
use holdfast_core::{Millis, Policy, limits};

use crate::binding::{LoadError, OnChange, Registry};

const LONGEST: i64 = limits::DURATION_MS as i64;
/// Far more than any group has, but it catches a number that was meant for another setting.
const MOST_NODES: i64 = 99;
/// Each question reads all of it.
const MOST_HISTORY_MB: i64 = 4_096;

static MAX_LEASE_MS: AtomicI64 = AtomicI64::new(0);
static GRACE_MS: AtomicI64 = AtomicI64::new(0);
static QUORUM_NODES: AtomicI64 = AtomicI64::new(0);
static QUORUM_TIMEOUT_MS: AtomicI64 = AtomicI64::new(0);
static HISTORY_MB: AtomicI64 = AtomicI64::new(0);
static ALLOW_EVICTION: AtomicBool = AtomicBool::new(false);
static SAVE_TOKEN_FLOOR: AtomicBool = AtomicBool::new(false);

/// Each load calls this, since on musl the statics outlive a load that was refused.
fn set_defaults() {
    MAX_LEASE_MS.store(LONGEST, Relaxed);
    GRACE_MS.store(0, Relaxed);
    QUORUM_NODES.store(0, Relaxed);
    QUORUM_TIMEOUT_MS.store(500, Relaxed);
    HISTORY_MB.store(128, Relaxed);
    ALLOW_EVICTION.store(false, Relaxed);
    SAVE_TOKEN_FLOOR.store(true, Relaxed);
}

enum Setting {
    Millis {
        value: &'static AtomicI64,
        min: i64,
    },
    Count {
        value: &'static AtomicI64,
        max: i64,
    },
    Switch {
        value: &'static AtomicBool,
        /// CONFIG SET cannot change it.
        fixed: bool,
    },
}

static SETTINGS: [(&str, Setting); 7] = [
    (
        "max-lease-ms",
        Setting::Millis {
            value: &MAX_LEASE_MS,
            min: 1,
        },
    ),
    (
        "grace-ms",
        Setting::Millis {
            value: &GRACE_MS,
            min: 0,
        },
    ),
    (
        "quorum-nodes",
        Setting::Count {
            value: &QUORUM_NODES,
            max: MOST_NODES,
        },
    ),
    (
        "quorum-timeout-ms",
        Setting::Millis {
            value: &QUORUM_TIMEOUT_MS,
            min: 1,
        },
    ),
    (
        "history-mb",
        Setting::Count {
            value: &HISTORY_MB,
            max: MOST_HISTORY_MB,
        },
    ),
    (
        "allow-eviction",
        Setting::Switch {
            value: &ALLOW_EVICTION,
            fixed: false,
        },
    ),
    (
        "save-token-floor",
        Setting::Switch {
            value: &SAVE_TOKEN_FLOOR,
            fixed: true,
        },
    ),
];

#[inline]
pub fn policy(server_may_evict: bool) -> Policy {
    Policy {
        max_lease: max_lease(),
        caps_time_left: quorum_nodes() > 1 && grace() > Millis(0),
        timeout: timeout(),
        eviction_risk: server_may_evict && !ALLOW_EVICTION.load(Relaxed),
    }
}

#[inline]
pub fn max_lease() -> Millis {
    Millis(MAX_LEASE_MS.load(Relaxed) as u64)
}

pub fn history_bytes() -> u64 {
    (HISTORY_MB.load(Relaxed) as u64) << 20
}

pub fn grace() -> Millis {
    Millis(GRACE_MS.load(Relaxed) as u64)
}

pub fn timeout() -> Millis {
    Millis(QUORUM_TIMEOUT_MS.load(Relaxed) as u64)
}

pub fn quorum_nodes() -> usize {
    QUORUM_NODES.load(Relaxed) as usize
}

pub fn opts_out() -> bool {
    quorum_nodes() == 1
}

/// The group's settings, if they agree with each other.
pub fn group() -> Result<Settings, String> {
    Settings::new(quorum_nodes(), timeout(), max_lease(), grace()).map_err(|why| why.to_string())
}

pub fn save_token_floor() -> bool {
    SAVE_TOKEN_FLOOR.load(Relaxed)
}

/// Refuses values that disagree. `C` hears of each later change.
pub fn register<C: OnChange>(
    registry: &Registry<'_>,
    arguments: &[&[u8]],
) -> Result<(), LoadError> {
    set_defaults();
    for pair in arguments.chunks(2) {
        take_argument(pair[0], pair.get(1).copied().unwrap_or_default())?;
    }
    for (name, setting) in &SETTINGS {
        match *setting {
            Setting::Millis { value, min } => {
                registry.integer_setting::<C>(name, value, min..=LONGEST)?
            }
            Setting::Count { value, max } => registry.integer_setting::<C>(name, value, 0..=max)?,
            Setting::Switch { value, fixed } => registry.switch_setting::<C>(name, value, fixed)?,
        }
    }
    registry.load_settings()?;
    group().map(drop)
}

/// A misspelt safety setting must stop the server, not pass for its default.
fn take_argument(name: &[u8], text: &[u8]) -> Result<(), LoadError> {
    let typed = name.escape_ascii().to_string().to_lowercase();
    let short = typed.strip_prefix("lock.").unwrap_or(&typed);
    let Some((name, setting)) = SETTINGS.iter().find(|(name, _)| *name == short) else {
        let known = SETTINGS.each_ref().map(|(name, _)| *name).join(", ");
        return Err(format!(
            "unknown argument '{typed}': the settings are {known}"
        ));
    };
    let text = text.escape_ascii().to_string().to_lowercase();
    match *setting {
        Setting::Millis { value, min } => {
            let millis = text
                .parse()
                .ok()
                .filter(|millis| (min..=LONGEST).contains(millis));
            let error =
                || format!("{name} must be a whole number of milliseconds from {min} to {LONGEST}");
            value.store(millis.ok_or_else(error)?, Relaxed);
        }
        Setting::Count { value, max } => {
            let count = text.parse().ok().filter(|count| (0..=max).contains(count));
            let error = || format!("{name} must be a whole number from 0 to {max}");
            value.store(count.ok_or_else(error)?, Relaxed);
        }
        Setting::Switch { value, .. } if text == "yes" || text == "no" => {
            value.store(text == "yes", Relaxed)
        }
        Setting::Switch { .. } => return Err(format!("{name} must be yes or no")),
    }
    Ok(())
}
