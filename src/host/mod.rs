//! The one engine, and the server as that engine sees it.

mod announcements;
pub mod closing;
pub mod engine;
pub mod incidents;
mod key;
pub mod parked;
mod server;

pub use key::{LOCK_TYPE, OpenKey, apply_command};
pub use server::{PROBE, Server, monotonic_clock, with_server};
