//! The `holdfast` command against real servers.

mod connecting;
mod doctor;
mod inspect;
mod process;
mod run;
mod terminal;
