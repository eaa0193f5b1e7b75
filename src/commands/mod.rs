//! A file for each command: its documentation, its call to the engine, and its reply. None decides
//! anything.

mod answer;
mod arguments;
mod call;
mod command;
mod put_off;
mod table;

mod acquire;
mod apply;
mod break_lock;
mod check;
mod contended;
mod downgrade;
mod follow;
mod forget;
mod history;
mod info;
mod macquire;
mod new_owner;
mod observe;
#[cfg(debug_assertions)]
mod panic;
mod recover;
mod release;
mod renew;
mod scan;
mod token_floor;
mod vouch;

pub use table::{register, register_filter};
