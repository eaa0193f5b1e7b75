//! The module from outside: each test starts a real server and types commands at it.
//!
//! A lease of 90000 and a wait of 50000 mean "longer than the test". Nothing here measures speed,
//! and a lease is short only where running late cannot change the result. Tests that keep a
//! core busy take turns (`#[serial(busy)]`), so that the others are not starved.

mod support;

mod acl;
mod backlog;
mod bank;
mod barring;
mod breaking;
mod clock;
mod contended;
mod deadlocks;
mod destroyed;
mod ephemeral;
mod events;
mod failed_saves;
mod far_floor;
mod fixtures;
mod footprint;
mod grace;
mod guards;
mod history;
mod incidents;
mod included;
mod inspecting;
mod integration;
mod journal;
mod journal_files;
mod keeping;
mod leases;
mod loading;
mod malformed;
mod memory_limits;
mod metadata;
mod metrics;
mod minimum_hold;
mod numkeys;
mod observing;
mod other_commands;
mod other_modules;
mod payloads;
mod persistence;
mod places;
mod power_loss;
mod races;
mod reference;
mod replay;
mod replication;
mod retries;
mod scan;
mod settings;
mod several_keys;
mod shared;
mod tokens;
mod undelivered;
mod uninstall;
mod waiting;
mod weights;
