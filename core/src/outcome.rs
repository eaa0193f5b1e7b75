//! What an acquire replies.

use smallvec::SmallVec;

use crate::error::Error;
use crate::units::{Millis, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Granted {
    pub token: Token,
    pub holds: u32,
    pub ttl: Millis,
    pub waited: Millis,
}

/// One for each key, in the order asked.
pub type Grants = SmallVec<[Granted; 1]>;

/// How a wait ends.
pub type Outcome = Result<Grants, Error>;
