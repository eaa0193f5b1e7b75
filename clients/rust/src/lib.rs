//! Holdfast's locks for Rust, on a single server, a Sentinel group or a Cluster.
//!
//! ```no_run
//! # fn write_report(_token: u64) {}
//! let client = holdfast_client::Client::open("redis://127.0.0.1")?;
//! let guard = client.lock("lock:report").acquire()?;
//! write_report(guard.token());
//! guard.release()?; // Dropping it releases too, but cannot tell of a loss.
//! # Ok::<(), holdfast_client::Error>(())
//! ```
//!
//! A [`Client`] makes a [`Lock`], which says what to take and how. Acquiring it gives a [`Guard`],
//! whose watchdog renews the lease until the guard is dropped.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod acquire;
mod call;
mod claims;
mod client;
mod error;
mod grant;
mod guard;
mod lease;
mod lock;
mod node;
mod router;

pub use client::Client;
pub use error::{Error, Loss, Result};
pub use guard::Guard;
pub use lock::Lock;
pub use node::Node;
