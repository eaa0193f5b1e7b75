//! Sums up what was done and what was found.

mod episodes;
mod faults;
mod verdicts;

pub use verdicts::Report;
