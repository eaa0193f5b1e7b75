//! The scenarios, for the driver that `HOLDFAST_DRIVER` names. Each file has some of the rules in
//! docs/clients.md.
//!
//! A time of `LONG` outlasts the scenario. A short lease is short enough for it to be outlived, and
//! long enough for a busy machine to renew it.

mod support;

mod cancelling;
mod cluster;
mod ephemeral;
mod features;
mod following;
mod grants;
mod groups;
mod losing;
mod renewing;
mod resending;
mod sentinel;
mod urls;
mod visibility;
mod waiting;
