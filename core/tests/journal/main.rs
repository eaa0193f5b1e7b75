//! A journal's files: damaged, growing, and on a full disk.

mod damage;
mod history;
mod room;
#[path = "../support/mod.rs"]
mod support;
