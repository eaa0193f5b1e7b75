//! What the server reports between commands, or in the middle of one. A notice never opens a key:
//! it records what must happen, and the next command or visit to that key does it.

use super::context::Turn;
use crate::error::Error;
use crate::host::Host;
use crate::name::KeyName;
use crate::quorum::{Event, Settings};
use crate::state::EarlyEnd;
use crate::units::{ClientId, Token, UnixMs};

#[derive(Debug)]
pub enum Notice {
    /// Something other than the engine deleted, renamed, overwrote or expired a lock.
    Unlinked {
        name: KeyName,
        /// Without the remainders.
        holders: usize,
        last_deadline: UnixMs,
    },
    /// RESTORE is storing a lock on a primary, with whatever TTL its caller chose.
    Restored(KeyName),
    /// FLUSHALL, FLUSHDB or SWAPDB.
    KeyspaceReplaced,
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
                last_deadline,
            } => {
                if last_deadline <= self.now {
                    self.engine.stats.lapses += holders as u64;
                }
                if let Some(key) = self.engine.keys.find(name.as_ref()) {
                    self.visit_soon(key);
                }
            }
            Notice::Restored(name) => {
                let key = self.engine.keys.track(name.as_ref());
                self.engine.keys.set_last_seen(key, None);
                self.visit_soon(key);
            }
            Notice::KeyspaceReplaced => self.engine.keys.start_sweep(),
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
                self.batch(|turn| turn.end_a_binding_of(client));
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

    /// Returns whether the closed connection had an ephemeral grant left.
    pub(super) fn end_a_binding_of(&mut self, client: ClientId) -> bool {
        let Some((grant, linger_end)) = self.engine.bindings.take_next_of(client) else {
            return false;
        };
        self.end_early(grant, EarlyEnd::At(linger_end));
        self.spend(1);
        true
    }
}
