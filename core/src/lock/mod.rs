//! The value stored at a lock's key: its holders, and nothing else.

mod grant;
mod many;
mod packed;
#[cfg(test)]
mod tests;
mod value;

pub use grant::{Grant, Holder};
pub use value::{Lock, Removed};
