//! Faults that overlap, in a group of three with automatic failover on.

mod director;
mod group;
mod network;
mod play;
mod turmoil;

pub use director::Director;
