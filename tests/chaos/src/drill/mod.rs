//! An upgrade and a rollback of the set-ups in deploy/, while the workers take locks.

mod manual;
mod rig;
mod upgrade;
mod verdict;

pub use verdict::run;
