//! The module API in safe Rust. All the unsafe code is here, and nothing here knows about locks.
//!
//! # What makes it sound
//!
//! Each rule is enforced by a type or by a check, so safe code cannot break it.
//!
//! - A pointer that the server passes to a callback is valid until that callback returns, and the
//!   types that wrap one borrow for no longer.
//! - The server runs one callback at a time: on its main thread, in a forked child, or on another
//!   module's thread that holds the global lock. Only such a callback gets a [`Context`], which cannot
//!   leave it. Whatever is not thread-safe needs one, [`MainThread`] statics included.
//! - A value is freed on any thread, and a crash report asks for INFO on any. Neither gets a context.
//!   No command has a callback for its keys, which some servers would call on an I/O thread.
//! - A key is open once at most, and nothing can change it meanwhile: see [`loans`].
//! - A [`Timer`] is never stopped while it runs.
//!
//! It trusts other modules not to delete keys from the event of a key that expires, as the server does.

mod alloc;
mod api;
mod args;
pub mod blocking;
pub mod bus;
mod calls;
pub mod client;
mod command;
mod context;
mod count_filter;
mod cursor;
mod data_type;
pub mod events;
pub mod info;
mod key;
mod late_reply;
mod load;
mod loans;
pub mod log;
mod main_thread;
pub mod mapping;
mod no_op;
mod options;
mod reply;
pub mod server;
mod settings;
mod spec;
mod string;
mod timer;
pub mod version;

pub use args::{Args, KeptArgs};
pub use command::Handler;
pub use context::Context;
pub use cursor::Cursor;
pub use data_type::{DataType, Reader, TypeMethods, Writer};
pub use key::{ReadKey, WriteKey};
pub use late_reply::LateReply;
pub(crate) use load::entry_point;
pub use load::{LoadError, Registry, on_load};
pub use main_thread::MainThread;
pub use no_op::{NoOp, Refusal};
pub use reply::Reply;
pub use server::Flags;
pub use settings::OnChange;
pub use spec::{Arg, Keys, Spec};
pub use string::{OwnedStr, Str};
pub use timer::Timer;
