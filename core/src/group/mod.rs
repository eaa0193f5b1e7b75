//! How a group of nodes keeps one journal through crashes and failovers. It reads no clock, and opens
//! no file or socket.
//!
//! [`Node`] is the state machine, and its comment is the calling contract. docs/dev/design.md argues
//! why the rules are safe, and `tests/model/` runs this very code under faults.
//!
//! | File | Job |
//! |---|---|
//! | `message`, `settings`, `news` | What a node hears, is told by its host, and tells its engine |
//! | `peers`, `witness` | The followers' connections; the witness of a Cluster's pair |
//! | `common` | What every role has |
//! | `follower`, `recovery`, `leader` | The three roles |
//! | `adoption`; `members`, `backlog` | The second half of a recovery; parts of a leader |
//! | `node`, `status` | Changing roles; describing them |

mod adoption;
mod backlog;
mod common;
mod follower;
mod leader;
mod members;
mod message;
mod news;
mod node;
mod peers;
mod recovery;
mod settings;
mod status;
mod witness;

pub use crate::shut::Shut;
pub use follower::Next;
pub use news::{News, Receipt, Standing};
pub use node::Node;
pub use settings::{BadSettings, Facts, Settings};
pub use status::{MemberStatus, Presence, Status};
