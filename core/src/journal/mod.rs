//! A node's own record of its group's locks, which outlives the process whatever the server persists.
//!
//! [`Journal`] keeps it in two [`File`]s that take turns. The live one holds a [`Table`] of locks, and
//! then one entry for each later change. What a fold leaves behind goes to the [`history`].
//! docs/dev/formats.md describes the bytes.

mod contents;
mod file;
mod frame;
pub mod history;
mod ids;
mod jobs;
mod lists;
mod opening;
mod reach;
mod records;
mod sealed;
mod store;
mod table;

pub use contents::Contents;
pub use file::{File, Handle};
pub use frame::{Bound, Head};
pub(crate) use frame::{Frame, Ward, decode_all};
pub use ids::{Epoch, Id, Name, Position};
pub(crate) use jobs::{Base, Recipe};
pub use jobs::{Done, Job};
pub(crate) use lists::{List, Lists, Member, Voters, most_of};
pub use opening::{Machine, Unusable};
pub use records::Entry;
pub(crate) use records::{Record, next_record};
pub(crate) use sealed::{seal, unseal};
pub(crate) use store::{Journal, Mark};
pub use table::Table;
