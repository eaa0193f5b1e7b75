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

/// The server is up, but grants no lock for now.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotGranting(pub String);

/// Prints the error on one line, and returns its exit code.
pub fn report(error: &anyhow::Error) -> u8 {
    let io_error = error.downcast_ref::<io::Error>();
    if io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        // The reader, such as `head`, has seen enough.
        return OK;
    }
    let code = match error.downcast_ref() {
        Some(Error::Invalid(_)) => USAGE,
        Some(Error::Unreachable { .. }) => UNREACHABLE,
        Some(Error::Lost(_)) => LOST,
        Some(Error::Authentication(_)) => DENIED,
        Some(Error::Refused(error)) if error.code() == Some("NOPERM") => DENIED,
        _ if error.is::<NotGranting>() => UNREACHABLE,
        _ => REFUSED,
    };
    match error.downcast_ref().and_then(cure) {
        Some(cure) => complain(format_args!("{error:#}; {cure}")),
        None => complain(format_args!("{error:#}")),
    }
    code
}

/// What to do, in terms of this command's options.
fn cure(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Authentication(_) => "put them in the URL, as redis://USER:PASSWORD@HOST",
        Error::NoModule(_) => "add loadmodule /path/to/libholdfast.so to its configuration",
        Error::Unreachable { cause, .. } if cause.contains("max number of clients") => {
            "close some of the server's connections, or raise its maxclients"
        }
        Error::Unreachable { cause, .. } => match cause.split(' ').next()? {
            "READONLY" => "give the primary's URL, or the Sentinels'",
            "NOQUORUM" | "UNCONFIRMED" => "check the replicas with holdfast doctor",
            _ => "check --url or REDIS_URL, and that the server is up",
        },
        Error::Refused(error) => match (error.code()?, error.detail()?) {
            ("WRONGTYPE", _) => "the key is not a lock, so choose another",
            ("NOPERM", _) => "use a user who may, or allow it with ACL SETUSER",
            ("OOM", _) => "free some memory on the server, or raise its maxmemory",
            (_, text) if text.contains("lock.max-lease-ms") => "lower --lease, or leave it out",
            _ => return None,
        },
        _ => return None,
    })
}
