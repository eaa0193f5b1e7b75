//! The client's decisions. Nothing here does I/O or reads a clock: the time is an argument.

pub mod commands;
pub mod failure;
pub mod lanes;
pub mod lease;
pub mod resends;
pub mod routes;
pub mod schedule;
pub mod terms;
pub mod ticket;
pub mod waiters;
