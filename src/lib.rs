//! Holdfast: fenced, reentrant, fair locks as a Redis module.
//!
//! `commands` gives each command its documentation and its reply, `holdfast_core` decides, and `host`
//! is the only code that speaks to the server.
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod commands;
#[allow(unsafe_code)]
mod host;
mod settings;

use host::{LoadError, Registry};

fn register(registry: &Registry<'_>, arguments: &[&[u8]]) -> Result<(), LoadError> {
    settings::register(registry, arguments)?;
    registry.data_type()?;
    registry.events()?;
    registry.info_section();

    registry.command::<commands::Acquire>()?;
    registry.command::<commands::MAcquire>()?;
    registry.command::<commands::Renew>()?;
    registry.command::<commands::Release>()?;
    registry.command::<commands::Downgrade>()?;
    registry.command::<commands::Check>()?;
    registry.command::<commands::Info>()?;
    registry.command::<commands::NewOwner>()?;

    registry.command::<commands::Break>()?;
    registry.command::<commands::Scan>()?;
    registry.command::<commands::TokenFloor>()?;

    registry.command::<commands::Apply>()?;
    registry.command::<commands::Probe>()?;
    #[cfg(debug_assertions)]
    registry.command::<commands::Panic>()?;
    Ok(())
}
