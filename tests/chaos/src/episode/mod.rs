//! One event at a time, through which every lock must be kept and grants may pause only briefly.

mod catalogue;
mod scene;
mod table;

pub use table::run;
