//! The `lock.*` settings. A `loadmodule` argument replaces a default, and redis.conf overrides both.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use holdfast_core::{Millis, Policy, limits};

use crate::binding::{LoadError, OnChange, Registry};

const LONGEST: i64 = limits::DURATION_MS as i64;

static MAX_LEASE_MS: AtomicI64 = AtomicI64::new(LONGEST);
static GRACE_MS: AtomicI64 = AtomicI64::new(0);
static ALLOW_EVICTION: AtomicBool = AtomicBool::new(false);
static SAVE_TOKEN_FLOOR: AtomicBool = AtomicBool::new(true);

enum Setting {
    Millis {
        value: &'static AtomicI64,
        min: i64,
    },
    Switch {
        value: &'static AtomicBool,
        /// CONFIG SET cannot change it.
        fixed: bool,
    },
}

static SETTINGS: [(&str, Setting); 4] = [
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

pub fn policy(server_may_evict: bool) -> Policy {
    Policy {
        max_lease: Millis(MAX_LEASE_MS.load(Relaxed) as u64),
        grace: grace(),
        eviction_risk: server_may_evict && !ALLOW_EVICTION.load(Relaxed),
    }
}

pub fn grace() -> Millis {
    Millis(GRACE_MS.load(Relaxed) as u64)
}

pub fn save_token_floor() -> bool {
    SAVE_TOKEN_FLOOR.load(Relaxed)
}

/// `C` hears of the values that the module starts with, and of each change.
pub fn register<C: OnChange>(
    registry: &Registry<'_>,
    arguments: &[&[u8]],
) -> Result<(), LoadError> {
    for pair in arguments.chunks(2) {
        take_argument(pair[0], pair.get(1).copied().unwrap_or_default())?;
    }
    for (name, setting) in &SETTINGS {
        match *setting {
            Setting::Millis { value, min } => {
                registry.integer_setting::<C>(name, value, min..=LONGEST)?
            }
            Setting::Switch { value, fixed } => registry.switch_setting::<C>(name, value, fixed)?,
        }
    }
    registry.load_settings::<C>()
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
        Setting::Switch { value, .. } if text == "yes" || text == "no" => {
            value.store(text == "yes", Relaxed)
        }
        Setting::Switch { .. } => return Err(format!("{name} must be yes or no")),
    }
    Ok(())
}
