//! The checker. Each check takes the turns of one key and describes every violation in them.

mod availability;
mod exclusion;
mod findings;
mod linearizability;
mod pauses;
#[cfg(test)]
mod sample;
mod tokens;

pub use availability::failed_renewals;
pub use findings::{Findings, everything, safety};
pub use pauses::{longest_pause, probe_grants};
