//! A file for each command: its documentation, its call to the engine, and its reply. None decides
//! anything.

mod answer;
mod arguments;
mod call;
mod command;
mod table;

mod acquire;
mod break_lock;
mod check;
mod contended;
mod downgrade;
mod info;
mod internal;
mod macquire;
mod new_owner;
mod observe;
mod release;
mod renew;
mod scan;
mod token_floor;
mod vouch;

pub use table::register;
