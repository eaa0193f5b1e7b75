//! `holdfast run`: flock(1) across machines.

mod command;
mod job;
mod options;
mod signals;
mod supervise;
mod waiting;

pub use command::run;
pub use options::{EXIT_CODES, Options};
