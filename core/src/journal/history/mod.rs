//! Who held each lock, and how each grant ended.
//!
//! A fold of the journal sees every grant end, and its [`Recorder`] writes that down in [`Chapter`]s.
//! Each chapter starts where another ends, so the chain of them back from the journal's table shows how far
//! the history is whole. An [`Archive`] keeps them, a [`Search`] reads them, and nodes [`trade`] those
//! that one of them has missed. No lock depends on any of it.

mod archive;
mod chapter;
mod line;
mod owner;
mod recorder;
mod search;
pub mod trade;

pub use archive::{Archive, Folder};
pub use chapter::{Chapter, Moment};
pub use line::Ending;
pub(super) use recorder::Recorder;
pub use recorder::Store;
pub use search::{PastGrant, Search, Story};
