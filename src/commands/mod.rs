//! A file for each command: its documentation, its call to the engine, and its reply. None decides
//! anything.

mod acquire;
mod break_lock;
mod check;
mod downgrade;
mod info;
mod internal;
mod macquire;
mod new_owner;
mod release;
mod renew;
mod scan;
mod token_floor;

pub use acquire::{Acquire, Answer};
pub use break_lock::Break;
pub use check::Check;
pub use downgrade::Downgrade;
pub use info::Info;
#[cfg(debug_assertions)]
pub use internal::Panic;
pub use internal::{Apply, Probe};
pub use macquire::MAcquire;
pub use new_owner::NewOwner;
pub use release::Release;
pub use renew::Renew;
pub use scan::Scan;
pub use token_floor::TokenFloor;

use crate::host::Arg;

const OWNER: Arg = Arg::string(c"owner");
const LEASE: Arg = Arg::integer(c"lease-ms");
const HOLDS: Arg = Arg::integer(c"holds").after(c"HOLDS").optional();
const TOKEN: Arg = Arg::integer(c"token").after(c"TOKEN").optional();
const COUNT: Arg = Arg::integer(c"count").after(c"COUNT").optional();
