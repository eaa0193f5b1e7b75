//! What the commands that can block reply, and when.

use smallvec::SmallVec;

use crate::error::{Error, NotHeld};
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Granted(Grants),
    /// Of a grant that was renewed or checked.
    TimeLeft(Millis),
    /// With the holds that the owner has left.
    Released(u32),
    Downgraded,
    /// An error, which has this form only so that it can be [held](Response::Held).
    NotHeld(NotHeld),
    /// The owner and token of each holder removed.
    Broken(Vec<(Vec<u8>, Token)>),
    /// `None` if the lock is free, or has only remainders.
    Observed(Option<Leader>),
}

/// A lock's oldest live holder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leader {
    pub token: Token,
    pub owner: Box<[u8]>,
    pub ttl: Millis,
}

/// How a wait ends.
pub type Outcome = Result<Answer, Error>;

#[derive(Debug, PartialEq, Eq)]
pub enum Response {
    Now(Answer),
    /// The host blocks the client until [`Host::wake`](crate::Host::wake) or
    /// [`Host::hold`](crate::Host::hold).
    Waiting,
    /// The host blocks the client, and holds this answer as after [`Host::hold`](crate::Host::hold).
    Held(Answer),
    /// Nothing was done. The host blocks the client, and makes the request again once the engine
    /// [is ready](crate::Engine::readiness), or it has waited long enough.
    PutOff,
}
