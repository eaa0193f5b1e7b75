//! The clients. Each is a process of its own, so that it can be stopped as a whole, and prints
//! its turns as lines of JSON.

mod briefing;
mod fleet;
mod job;
mod process;
mod router;
mod worker;

pub use briefing::{Briefing, LONGEST_LEASE_MS, TAGS, Workload};
pub use fleet::Fleet;
pub use process::run;
