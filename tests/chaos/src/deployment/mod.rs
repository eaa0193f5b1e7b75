//! Sentinel groups and Clusters.

mod cluster;
mod interface;
pub mod network;
mod sentinel;
mod topology;

pub use interface::Deployment;
pub use topology::Topology;
