//! The module API in safe Rust. All the unsafe code is here, and nothing here knows about locks.
//!
//! # What makes it sound
//!
//! A pointer that the server passes to a callback is valid until that callback returns, and the types
//! that wrap one borrow for no longer.
//!
//! The server runs one callback at a time, on these threads:
//!
//! | Callback | Thread |
//! |---|---|
//! | Commands, replies to blocked clients, disconnects, timers, events, settings, INFO | The main one |
//! | A data type's load, unlink, digest, memory usage and free effort | The main one |
//! | A data type's save and rewrite | The main one, or its copy in a forked child |
//! | A data type's free | Any, so a value's `Drop` must touch nothing else |
//! | INFO for a crash report | Any, so it is not passed on |
//! | A request for a command's keys | From version 8.1, an I/O thread, so it is registered only before that |
//!
//! Another module may also call a command from its own thread, but only while it holds the server's
//! global lock and the main thread waits.
//!
//! The types leave one rule to their user. While a key is open, it must not be opened for writing
//! again, and nothing may be done that lets others change it: no call of a write command, and no
//! keyspace event.

mod alloc;
mod api;
mod args;
pub mod blocking;
pub mod client;
mod command;
mod context;
mod data_type;
pub mod events;
pub mod info;
mod key;
mod load;
pub mod log;
mod main_thread;
mod options;
pub mod replication;
mod reply;
pub mod server;
mod settings;
mod spec;
mod string;
pub mod timer;
pub mod version;

pub use args::Args;
pub use command::Handler;
pub use context::{Context, Refusal};
pub use data_type::{DataType, Reader, TypeMethods, Writer};
pub use key::{ReadKey, WriteKey};
pub(crate) use load::entry_point;
pub use load::{LoadError, Registry, on_load};
pub use main_thread::MainThread;
pub use reply::Reply;
pub use server::Flags;
pub use settings::OnChange;
pub use spec::{Arg, Keys, Spec};
pub use string::{OwnedStr, Str};
