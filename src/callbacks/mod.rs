//! What the server calls apart from commands: the data type's methods, events and INFO.

mod config;
mod data_type;
mod events;
mod floor;
pub mod group;
mod info;
mod membership;
mod removals;
mod reset;
mod role;
mod status;
mod upkeep;

#[cfg(debug_assertions)]
pub use data_type::PANIC_IN_SAVES;
pub use data_type::register as register_data_type;
pub use events::register as register_events;
pub use floor::append_floor_soon;
pub use info::Info;
pub use reset::STATS_MARK;
pub use role::note_lock_applied;
