//! The replication stream: what the server shows of it, and what the rules add to it.

use smallvec::SmallVec;

use crate::Millis;

/// A position in the stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset(pub u64);

/// The host and port that a replica announces. It is the same on each of its connections.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    host: SmallVec<[u8; 16]>,
    port: u16,
}

impl Address {
    pub fn new(host: &[u8], port: u16) -> Self {
        Self {
            host: SmallVec::from_slice(host),
            port,
        }
    }
}

/// One online connection of a replica, as ROLE lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replica {
    pub address: Address,
    pub acked: Offset,
}

/// What ROLE shows on a primary.
#[derive(Clone, Copy, Debug)]
pub struct Stream<'a> {
    /// The end of all that has been written.
    pub end: Offset,
    /// In ROLE's order, which puts an address's newest connection last.
    pub replicas: &'a [Replica],
    /// False while the server must add nothing to the stream, as during CLIENT PAUSE.
    pub may_send: bool,
}

/// A command for the caller to replicate, on its own and not in a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Message {
    /// `REPLCONF GETACK *`.
    GetAck,
    /// `LOCK.VOUCH grace-ms`. It carries the primary's grace period, so that the answer does not
    /// depend on the replica's settings.
    Vouch(Millis),
}
