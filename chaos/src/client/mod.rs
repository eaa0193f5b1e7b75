//! The workers, which take locks through the shipped clients' drivers.

mod briefing;
mod calls;
mod fleet;
mod job;
mod session;
mod worker;

pub use briefing::{Briefing, LONGEST_LEASE_MS, TAGS, Workload};
pub use fleet::Fleet;
