//! Each command's syntax: from its words to a request whose every value is within the limits.

mod acquire;
mod admin;
mod args;
mod holder;

pub use acquire::{Acquire, Terms, macquire_key_count};
pub use admin::{Break, Info, Scan, apply, check, token_floor};
pub use args::{SyntaxError, Words, is_valid_owner};
pub use holder::{Claim, Release, Renew};

use crate::{Token, limits};
use args::Number;

const LEASE: Number = duration("lease-ms", 1);
const TOKEN: Number = count("TOKEN", 1, Token::MAX.0);

const fn duration(name: &'static str, min: u64) -> Number {
    Number {
        name,
        unit: " of milliseconds",
        min,
        max: limits::DURATION_MS,
    }
}

const fn count(name: &'static str, min: u64, max: u64) -> Number {
    Number {
        name,
        unit: "",
        min,
        max,
    }
}
