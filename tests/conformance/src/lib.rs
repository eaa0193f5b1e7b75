//! Gives orders to a client through its driver. tests/conformance/README.md has the protocol.

mod driver;
mod protocol;
mod urls;

pub use driver::{Driver, Pending};
pub use protocol::{
    Acquire, Connect, Event, EventKind, Failure, Holder, Micros, Order, Reply, now,
};
pub use urls::{SECRET, Urls};
