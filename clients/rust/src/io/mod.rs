//! Streams, timers and background work.

pub mod blocking;
pub mod driver;
mod socket;
mod tls;
#[cfg(feature = "tokio")]
pub mod tokio;
