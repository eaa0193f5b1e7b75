//! Majority mode's rules: when a primary may grant, and when a grant is safe to reply to.
//!
//! [`Quorum`] is the state machine, and its comment is the calling contract. docs/guarantees.md
//! argues why the rules are safe, and `tests/model/` checks them exhaustively.
//!
//! A *link* is a replica's connection to this server. A *write* is a grant, a re-entry or a renewal.
//! A node is *clean* if nothing that could lose a lease has happened to it for the grace period.

mod clock;
mod gate;
mod links;
mod machine;
mod settings;
mod stream;
#[cfg(test)]
mod tests;
mod writes;

pub use clock::StepDetector;
pub use gate::Shut;
pub use links::VOUCH_SLEEP;
pub use machine::{Event, Quorum};
pub use settings::{BadSettings, Settings};
pub use stream::{Address, Message, Offset, Replica, Stream};
pub use writes::{Verdict, WriteId};
