//! Sentinel groups and Clusters.

mod cluster;
mod interface;
mod sentinel;
mod topology;

pub use interface::{Deployment, SENTINELS_ADDRESS};
pub use topology::Topology;
