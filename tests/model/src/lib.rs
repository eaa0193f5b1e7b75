//! An exhaustive model of a group in majority mode. Each node runs the real
//! [`Quorum`](holdfast_core::quorum::Quorum), and the model plays the servers, the network, the
//! failover and the clients of one exclusive lock.
//!
//! Nothing is ever forced to happen, so a partition, a pause or a crash is a stretch in which some
//! steps are not taken. Any node may be promoted at any time, and the old primary is not told.
//! Time has no bound. The numbers of writes and of [`Disruption`]s do.

mod check;
mod flaw;
mod group;
mod node;
mod time;

pub use check::{Bound, Findings, Promise, Sight};
pub use flaw::Flaw;
pub use group::{Disruption, Resync};
