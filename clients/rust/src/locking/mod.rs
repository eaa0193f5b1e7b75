//! Taking, keeping and releasing locks, on either driver. Any future here may be dropped at any await.

pub mod acquisition;
pub mod call;
pub mod claims;
pub mod exported;
pub mod grant;
pub mod hold;
pub mod holders;
mod lease;
mod queue;
mod release;
pub mod session;
mod shutdown;
pub mod terms;
mod watchdog;
mod workers;
