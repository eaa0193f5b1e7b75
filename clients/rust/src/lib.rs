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
//!
//! Resends and losses are logged through `tracing`.
//!
//! # TLS
//!
//! For `rediss://`, turn on the `redis` crate's `tls-rustls` or `tokio-rustls-comp`, and a provider
//! such as `rustls`'s `ring`. For certificates of your own, make a `ConnectionInfo` with
//! `redis::Client::build_with_tls`, and give it to [`Client::open`] or [`Client::sentinel`].
//! With TLS, the blocking client has a thread for each connection.

// The layers, each of which imports only those before it:
// - `io` has a driver for threads and one for tokio;
// - `net` finds servers and connects to them, and knows nothing of locks;
// - `locking` takes, keeps and releases locks, on either driver;
// - `generic` has what the two public APIs share, and `blocking` and `tokio` have the rest.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod blocking;
mod error;
mod event;
pub mod generic;
mod io;
mod locking;
mod net;
#[cfg(feature = "tokio")]
pub mod tokio;

pub use blocking::{Blocking, Client, Guard, Lock, Watcher};
pub use error::{Error, Loss, Result};
pub use event::{Event, EventKind};
pub use locking::holders::Holder;
pub use locking::session::host_label;
pub use net::deployment::{Address, Deployment, Service, parse_url};
pub use net::node::Node;
