//! The `lock.*` settings. A `loadmodule` argument replaces a default, and redis.conf overrides both.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use holdfast_core::{Millis, Policy, limits};
use redis_module::configuration::{
    ConfigurationFlags, register_bool_configuration, register_i64_configuration,
};

use crate::host::{LoadError, Registry};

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
        flags: ConfigurationFlags,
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
            flags: ConfigurationFlags::DEFAULT,
        },
    ),
    (
        "save-token-floor",
        Setting::Switch {
            value: &SAVE_TOKEN_FLOOR,
            flags: ConfigurationFlags::IMMUTABLE,
        },
    ),
];

#[inline(always)]
pub fn policy(server_may_evict: bool) -> Policy {
    Policy {
        max_lease: Millis(MAX_LEASE_MS.load(Relaxed) as u64),
        grace: grace(),
        eviction_risk: server_may_evict && !ALLOW_EVICTION.load(Relaxed),
    }
}

#[inline(always)]
pub fn grace() -> Millis {
    Millis(GRACE_MS.load(Relaxed) as u64)
}

pub fn save_token_floor() -> bool {
    SAVE_TOKEN_FLOOR.load(Relaxed)
}

pub fn register(registry: &Registry<'_>, arguments: &[&[u8]]) -> Result<(), LoadError> {
    for pair in arguments.chunks(2) {
        take_argument(pair[0], pair.get(1).copied().unwrap_or_default())?;
    }
    let context = registry.context();
    for (name, setting) in &SETTINGS {
        match setting {
            Setting::Millis { value, min } => {
                let flags = ConfigurationFlags::DEFAULT;
                register_i64_configuration(
                    context,
                    name,
                    *value,
                    value.load(Relaxed),
                    *min,
                    LONGEST,
                    flags,
                    None,
                );
            }
            Setting::Switch { value, flags } => {
                let flags = ConfigurationFlags::from_bits_retain(flags.bits());
                register_bool_configuration(
                    context,
                    name,
                    *value,
                    value.load(Relaxed),
                    flags,
                    None,
                );
            }
        }
    }
    registry.load_settings()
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
