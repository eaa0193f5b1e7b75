//! The one engine, and the server as that engine sees it.

mod announcements;
pub mod closing;
pub mod engine;
pub mod incidents;
mod key;
pub mod parked;
pub mod scan;
mod server;
pub mod user_text;

pub use key::{LOCK_TYPE, OpenKey, TYPE_NAME, apply_command};
pub use server::{PROBE, Server, monotonic_clock, with_server};
