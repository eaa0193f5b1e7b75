//! The bytes that outlive a process: [`record`]s for replication and the AOF, and [`snapshot`]s for
//! RDB and DUMP. Every later release must read them; docs/dev/formats.md describes them.

mod fields;
pub mod record;
pub mod snapshot;

pub use fields::{FormatError, Version};
