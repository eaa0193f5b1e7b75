//! Streams, timers and background work.

pub mod blocking;
pub mod cancel;
pub mod driver;
pub mod plain;
mod socket;
mod tls;
#[cfg(feature = "tokio")]
pub mod tokio;
