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
//! | `node` | The journal's files, their threads, and the connection to the primary |
//! | `settings`, `clock` | The `lock.*` settings; the time |
//! | `binding` | The module API in safe Rust, with all the unsafe code |
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

#[allow(unsafe_code)]
mod binding;
mod callbacks;
mod clock;
mod commands;
mod host;
mod node;
mod settings;

use binding::{Context, LoadError, OnChange, Registry};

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
    commands::register_filter(registry);
    Ok(())
}

struct Settings;

impl OnChange for Settings {
    /// The node hears of the new values with the event that follows.
    fn apply(_: Context<'_>) -> Result<(), String> {
        settings::group().map(drop)
    }
}
