//! What an operator does to the set-ups in deploy/, or suffers, while the workers take locks.

mod manual;
mod outage;
mod rig;
mod series;
mod upgrade;
mod verdict;

pub use series::{Drills, run_all};
