//! Each command's syntax: from its words to a request whose every value is within the limits.

mod acquire;
mod admin;
mod args;
mod history;
mod holder;
mod numbers;
mod observe;

pub use acquire::{Acquire, Terms};
pub use admin::{Break, Info, Scan, apply, check, contended, forget, recover, token_floor};
pub use args::{SyntaxError, Words, is_valid_owner};
pub use history::History;
pub use holder::{Claim, Release, Renew};
pub use observe::Observe;
