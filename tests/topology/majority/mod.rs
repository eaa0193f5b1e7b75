//! Majority mode, on groups of real servers.

mod confirming;
mod failover;
mod group;
mod links;
mod managed;
mod options;
mod settings;
mod status;
mod stream;
