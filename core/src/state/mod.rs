//! What the engine remembers beyond the locks themselves. Each type owns its data, states its
//! invariants and can check them. None of them opens a key or reads a clock.
//!
//! A few words have a meaning of their own, beside those of the reference (docs/commands.md):
//!
//! | Word | Meaning |
//! |---|---|
//! | turn | One command, timer or event, as the engine handles it |
//! | tracked key | A key that the engine remembers something about; an uncontended lock is not one |
//! | wait | One blocked request. It stands in a *place*, which several waits can share |
//! | reserved | Of a place that `KEEP` holds in the queue after its last wait |
//! | visit | Opening a tracked key from a timer, to bring it up to date and serve its queue |
//! | early end | A closed connection's effect on a grant, until the key can be written |
//! | remainder | What a release with `AFTER` leaves among the holders. The others are *active* |
//! | void | Of a lock in the keyspace that the journal does not have |
//! | gate | The check that a grant, re-entry or renewal may be written now |

mod alarms;
mod bars;
mod bindings;
mod by_client;
mod contention;
mod early_ends;
mod engine;
mod garbage;
mod held_replies;
mod histogram;
mod id_map;
mod line;
mod observers;
mod places;
mod queues;
mod schedule;
mod shortest_lease;
mod stats;
mod tracked;
mod trust;
mod undelivered;
mod waits;
mod walk;

pub(crate) use alarms::Urgency;
pub(crate) use bindings::Bindings;
pub(crate) use early_ends::EarlyEnd;
pub use engine::Engine;
pub(crate) use held_replies::Held;
pub use histogram::Histogram;
pub use id_map::IdMap;
pub(crate) use line::Arrival;
pub(crate) use places::{Departure, Keeping, Owner};
pub(crate) use queues::NewWait;
pub(crate) use tracked::{GrantId, KeyId, Summary, TrackedKeys};
pub(crate) use trust::{Copying, Trust, Void};
pub(crate) use waits::{HeldGrant, Wait, WaitState};
pub(crate) use walk::Walk;
