//! Faults that overlap, in a group of three with automatic failover on.

mod director;
mod group;
mod member;
mod play;
mod repair;
mod stopwatch;
mod turmoil;

pub use director::Director;
