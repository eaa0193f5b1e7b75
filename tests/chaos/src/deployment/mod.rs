//! Lone servers, Sentinel groups and Clusters, behind proxies.

pub mod network;
mod servers;
mod settling;
mod topology;

pub use servers::Deployment;
pub use settling::{Repair, Waiting};
pub use topology::Topology;
