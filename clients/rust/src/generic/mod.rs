//! The types behind both APIs. `D` is [`Blocking`](crate::Blocking) or `Tokio`.

pub(crate) mod client;
mod guard;
mod lock;
mod watcher;

pub use client::{Api, Client};
pub use guard::Guard;
pub use lock::Lock;
pub use watcher::Watcher;
