//! The `holdfast` command against real servers.

mod connecting;
mod doctor;
mod inspect;
mod majority;
mod process;
mod run;
mod terminal;
