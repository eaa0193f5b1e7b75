//! Exit codes. Most come from sysexits.h, so that a command's own are unlikely to be the same.

use std::io;

use holdfast_client::Error;

use crate::output::complain;

pub const OK: u8 = 0;
/// `break` found nobody, or `doctor` found a fault.
pub const NO: u8 = 1;
pub const USAGE: u8 = 64;
pub const UNREACHABLE: u8 = 69;
pub const REFUSED: u8 = 70;
pub const LOST: u8 = 74;
pub const BUSY: u8 = 75;
pub const DENIED: u8 = 77;
pub const CANNOT_EXECUTE: u8 = 126;
pub const NOT_FOUND: u8 = 127;

/// Prints the error on one line, and returns its exit code.
pub fn report(error: &anyhow::Error) -> u8 {
    let io_error = error.downcast_ref::<io::Error>();
    if io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        // The reader, such as `head`, has seen enough.
        return OK;
    }
    let code = match error.downcast_ref() {
        Some(Error::Invalid(_)) => USAGE,
        Some(Error::Unreachable { .. } | Error::Unconfirmed { .. }) => UNREACHABLE,
        Some(Error::Lost(_)) => LOST,
        Some(Error::Authentication(_)) => DENIED,
        Some(Error::Refused(error)) if error.code() == Some("NOPERM") => DENIED,
        _ => REFUSED,
    };
    complain(format_args!("{error:#}"));
    code
}
