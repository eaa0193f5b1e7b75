//! What the engine does. Commands, timers and events all take one path: open the key, which brings
//! it up to date; decide; commit the change; serve the queue. docs/dev/design.md argues why that is
//! correct.
//!
//! The files are layers, and each calls only those above it in this list:
//!
//! | File | Job |
//! |---|---|
//! | `context` | The turn itself: its clocks and its budget of work |
//! | `schedule` | Setting a key's alarms, and ending its ties to connections |
//! | `refuse` | Ending waits without a grant |
//! | `confirm`, `clock` | Holding a reply until it is confirmed; noticing a step of the clock |
//! | `forget` | Clearing up after grants that have ended |
//! | `commit`, `open` | Changing a key; bringing it up to date |
//! | `grant`, `hand_off` | Checking and making a grant; serving a queue |
//! | `inspect`, `observe`, `deadlock` | Reading locks; waiting for their changes; following waits |
//! | `visit` | Looking after a key that no command named |
//! | `arrivals`, `walk`, `restore` | Keeping the journal and the keyspace in step |
//! | `acquire`, `holder`, `figures`, `contended`, `notices`, `tick`, `replay` | What the host calls |

mod acquire;
mod arrivals;
mod clock;
mod commit;
mod confirm;
mod contended;
mod context;
mod deadlock;
mod figures;
mod forget;
mod grant;
mod hand_off;
mod holder;
mod inspect;
mod notices;
mod observe;
mod open;
mod refuse;
mod replay;
mod restore;
mod schedule;
mod tick;
mod visit;
mod walk;

pub use contended::Contended;
pub use context::Turn;
pub use inspect::{HolderView, LockView, Mode, WaiterView};
pub use notices::Notice;
