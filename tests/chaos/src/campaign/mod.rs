//! Storms of overlapping faults, while the shipped clients contend for locks.

mod in_force;
mod plan;
mod report;
mod scenario;
mod stage;
mod storm;

pub use report::run;
