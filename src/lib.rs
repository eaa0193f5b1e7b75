//! Holdfast: fenced, reentrant, fair locks as a Redis module. `holdfast_core` makes every decision,
//! and this crate joins it to the server.
//!
//! Each layer imports only those below it:
//!
//! | Layer | Its job |
//! |---|---|
//! | `commands` | Each command's documentation, its turn of the engine, and its reply |
//! | `callbacks` | The data type's methods, the server's events, and INFO |
//! | `host` | The one engine, and the server as that engine sees it |
//! | `settings` | The `lock.*` settings |
//! | `binding` | The module API in safe Rust, with all the unsafe code |
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

#[allow(unsafe_code)]
mod binding;
mod callbacks;
mod commands;
mod host;
mod settings;

use binding::{Context, LoadError, OnChange, Registry, log, version};

binding::entry_point!(c"lock", module_version(), register);

/// As MODULE LIST shows it: 1.2.3 is 10203.
fn module_version() -> i32 {
    let parts = env!("CARGO_PKG_VERSION").split('.');
    parts.fold(0, |version, part| version * 100 + part.parse().unwrap_or(0))
}

fn register(registry: &Registry<'_>, arguments: &[&[u8]]) -> Result<(), LoadError> {
    settings::register::<Settings>(registry, arguments)?;
    callbacks::register_data_type(registry)?;
    registry.info_section::<callbacks::Info>();
    commands::register(registry)?;

    // Whatever can refuse the load comes first. A server does not cancel a refused module's timers,
    // nor Redis 7.0 its subscriptions, and crashes when one is due.
    host::engine::start(registry.context());
    callbacks::register_events(registry)?;
    callbacks::apply_settings(registry.context())?;
    commands::register_filter(registry);

    if version::number() < version::of(7, 0, 12) {
        log::warning(
            "Before Redis 7.0.12, WAIT can confirm a grant that was handed to a waiter although no \
             replica has it. Upgrade before you rely on WAIT",
        );
    }
    Ok(())
}

struct Settings;

impl OnChange for Settings {
    fn apply(context: Context<'_>) -> Result<(), String> {
        callbacks::apply_settings(context)
    }
}
