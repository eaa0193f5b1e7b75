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
//! whose lease is renewed until the guard is dropped. These block. The feature `tokio` adds the
//! module `tokio`, with the same types for async code. [`generic`] documents both.

// The layers, each of which imports only those before it:
// - `rules` decides, with no I/O and no clock;
// - `io` has a driver for threads and one for tokio, which know nothing of locks;
// - `flow` carries out the rules on either driver;
// - `generic` has what the two public APIs share, and `blocking` and `tokio` have the rest.

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod address;
mod blocking;
mod error;
mod event;
mod flow;
pub mod generic;
mod io;
mod node;
mod rules;
#[cfg(feature = "tokio")]
pub mod tokio;

pub use address::parse_url;
pub use blocking::{Blocking, Client, Guard, Lock, Watcher};
pub use error::{Error, Loss, Result};
pub use event::{Event, EventKind};
pub use flow::holders::Holder;
pub use generic::client::host_label;
pub use node::Node;
