//! Servers, and connections to them.

pub mod cluster;
pub mod connection;
pub mod deployment;
pub mod members;
pub mod node;
pub mod pool;
pub mod router;
mod url;
