//! The workers, which take locks through the shipped clients' drivers.

mod calls;
mod fleet;
mod job;
mod keeper;
mod session;
mod setting;
mod worker;

pub use calls::pause;
pub use fleet::{Fleet, Stopped};
pub use keeper::Keeper;
pub use setting::{LONGEST_LEASE_MS, PROBE, Setting, TAGS, Workload};
