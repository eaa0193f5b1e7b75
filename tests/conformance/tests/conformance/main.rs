//! The scenarios, for the driver that `HOLDFAST_DRIVER` names. They judge a client by what it tells
//! its holder and by what the server holds. They neither count nor read requests, so a fault is
//! aimed at the next request that names a key.
//!
//! A time of `LONG` outlasts the scenario. A short lease is short enough for it to be outlived, and
//! long enough for a busy machine to renew it.

mod support;

mod access;
mod clocks;
mod cluster;
mod crowds;
mod ephemeral;
mod following;
mod giving_up;
mod grants;
mod groups;
mod losing;
mod options;
mod renewing;
mod resending;
mod sentinel;
mod visibility;
mod waiting;

mod optional {
    mod downgrade;
    mod empty_hosts;
    mod export;
    mod holders;
    mod hook;
    mod reentry;
    mod urls;
}
