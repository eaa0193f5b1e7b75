//! The checker. Each check takes the turns of one key and describes every violation in them.

mod availability;
mod exclusion;
mod findings;
mod linearizability;
mod pauses;
mod progress;
#[cfg(test)]
mod sample;
mod tokens;

pub use availability::{failed_calls, lost_locks, renewing_holder_kept_its_lock};
pub use findings::{Findings, everything, is_uncovered, safety};
pub use pauses::{longest_pause, probe_grants};
pub use progress::progressed;
