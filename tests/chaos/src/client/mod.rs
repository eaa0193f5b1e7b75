//! The workers, which take locks through the shipped clients' drivers.

mod briefing;
mod calls;
mod fleet;
mod job;
mod keeper;
mod session;
mod worker;

pub use briefing::{Briefing, LONGEST_LEASE_MS, PROBE, TAGS, Workload};
pub use fleet::Fleet;
pub use keeper::Keeper;
