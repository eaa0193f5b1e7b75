//! The one engine, and the server as that engine sees it.

mod announcements;
pub mod closing;
mod cluster;
pub mod engine;
pub mod incidents;
mod key;
pub mod parked;
pub mod scan;
mod server;
pub mod user_text;
mod walk;

pub use cluster::Cluster;
pub use key::{LOCK_TYPE, OpenKey, TYPE_NAME, apply_command};
pub use server::{PROBE, Rerun, Server, with_server};
