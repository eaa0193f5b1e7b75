//! The `holdfast` command against real servers.

mod connecting;
mod doctor;
mod doctor_failover;
mod doctor_grants;
mod doctor_groups;
mod doctor_members;
mod groups;
mod habits;
mod history;
mod holding;
mod inspect;
mod process;
mod run;
mod terminal;
mod top;
mod watch;
