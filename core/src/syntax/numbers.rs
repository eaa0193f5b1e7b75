//! The numeric arguments that several commands take.

use super::args::Number;
use crate::units::{Token, limits};

pub(super) const LEASE: Number = duration("lease-ms", 1);
pub(super) const WAIT: Number = duration("WAIT", 0);
pub(super) const TOKEN: Number = count("TOKEN", 1, Token::MAX.0);

pub(super) const fn duration(name: &'static str, min: u64) -> Number {
    milliseconds(name, min, limits::DURATION_MS)
}

pub(super) const fn milliseconds(name: &'static str, min: u64, max: u64) -> Number {
    Number {
        name,
        unit: " of milliseconds",
        min,
        max,
    }
}

pub(super) const fn count(name: &'static str, min: u64, max: u64) -> Number {
    Number {
        name,
        unit: "",
        min,
        max,
    }
}
