//! What the server reports between commands, or in the middle of one. A notice never opens a key:
//! it records what must happen, and the next command or visit to that key does it.

use super::context::Turn;
use crate::error::Error;
use crate::host::Host;
use crate::name::KeyName;
use crate::quorum::{Event, Settings};
use crate::units::{ClientId, Token, UnixMs};

#[derive(Debug)]
pub enum Notice {
    /// Something other than the engine deleted, renamed, overwrote or expired a lock.
    Unlinked {
        name: KeyName,
        /// Without the remainders.
        holders: usize,
        oldest: Token,
        last_deadline: UnixMs,
    },
    /// This many live grants were lost to other commands.
    Destroyed(usize),
    /// The module has caught this many more panics.
    Panicked(u64),
    /// Something other than the engine has stored a lock on a primary, with any TTL or none.
    Arrived(KeyName),
    /// This key's TTL would outlast its holders.
    LacksExpiry(KeyName),
    /// FLUSHDB or SWAPDB has replaced this database's keys. `None` is FLUSHALL.
    DatabaseReplaced(Option<i32>),
    /// A woken client's reply is on its way.
    Delivered(ClientId),
    /// A parked or woken client will get no reply.
    Abandoned(ClientId),
    ConnectionClosed(ClientId),
    /// Loaded data holds this token.
    TokenSeen(Token),
    Promoted,
    Demoted,
    /// A replica came or went, or the data was replaced. The other events are implied.
    Quorum(Event),
    QuorumSettings(Settings),
}

impl<H: Host> Turn<'_, H> {
    pub fn notice(&mut self, notice: Notice) {
        self.engine.may_have_changed = true;
        match notice {
            Notice::Unlinked {
                name,
                holders,
                oldest,
                last_deadline,
            } => {
                if last_deadline <= self.now {
                    self.engine.stats.lapses += holders as u64;
                }
                if let Some(key) = self.engine.keys.find(name.as_ref()) {
                    // A key can expire as a turn opens it, and that turn may have granted it anew.
                    let seen = self.engine.keys.last_seen(key);
                    if seen.is_some_and(|seen| seen.oldest == Some(oldest)) {
                        self.engine.keys.set_last_seen(key, None);
                    }
                    self.visit_soon(key);
                }
            }
            Notice::Destroyed(grants) => self.engine.stats.destroyed += grants as u64,
            Notice::Panicked(count) => self.engine.stats.panics += count,
            Notice::Arrived(name) => {
                let key = self.engine.keys.track(name.as_ref());
                self.engine.keys.set_last_seen(key, None);
                self.visit_soon(key);
            }
            Notice::LacksExpiry(name) => {
                let key = self.engine.keys.track(name.as_ref());
                self.visit_soon(key);
            }
            Notice::DatabaseReplaced(db) => {
                self.engine.keys.forget_last_seen_in(db);
                self.engine.keys.start_sweep();
            }
            Notice::Delivered(client) => {
                while let Some(grant) = self.engine.undelivered.take_next(client) {
                    self.engine.untrack_if_unused(grant.key);
                }
            }
            Notice::Abandoned(client) => {
                self.suspend_wait(client);
                self.remove_observer(client);
                self.engine.held_replies.remove_client(client);
                self.undo_undelivered(client);
            }
            Notice::ConnectionClosed(client) => {
                self.engine.bindings.note_closed(client, self.now);
                self.end_bindings(|bindings| bindings.take_next_of(client));
            }
            Notice::TokenSeen(token) => self.engine.raise_floor(token),
            Notice::Promoted => {
                self.engine.grace_began = self.monotonic();
                self.tell_quorum(Event::RoleChanged);
            }
            Notice::Demoted => {
                self.tell_quorum(Event::RoleChanged);
                // A replica decides nothing, and what it knew would be stale by its next promotion.
                self.engine.forget_keys(&Error::Moved);
            }
            Notice::Quorum(event) => self.tell_quorum(event),
            Notice::QuorumSettings(settings) => {
                self.engine.quorum.configure(settings);
                self.act_on_verdicts();
            }
        }
    }

    fn tell_quorum(&mut self, event: Event) {
        let now = self.monotonic();
        self.engine.quorum.handle(now, event);
        self.act_on_verdicts();
    }
}
