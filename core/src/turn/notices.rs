//! What the server reports between commands, or in the middle of one. A notice never opens a key:
//! it records what must happen, and the next command or visit to that key does it.

use super::context::Turn;
use crate::error::Error;
use crate::host::Host;
use crate::name::KeyName;
use crate::state::{EarlyEnd, GrantId};
use crate::units::{ClientId, Token, UnixMs};

#[derive(Debug)]
pub enum Notice {
    /// Something other than the engine deleted, renamed, overwrote or expired a lock.
    Unlinked {
        name: KeyName,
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
}

impl<H: Host> Turn<'_, H> {
    pub fn notice(&mut self, notice: Notice) {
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
                while let Some(grant) = self.engine.undelivered.take_next(client) {
                    self.end_early(grant, EarlyEnd::Undo);
                }
            }
            Notice::ConnectionClosed(client) => {
                self.engine.bindings.note_closed(client, self.now);
                self.batch(|turn| turn.end_a_binding_of(client));
            }
            Notice::TokenSeen(token) => self.engine.raise_floor(token),
            Notice::Promoted => self.engine.primary_since = self.monotonic(),
            // A replica decides nothing, and what it knew would be stale by its next promotion.
            Notice::Demoted => self.engine.forget_keys(&Error::Moved),
        }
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

    fn end_early(&mut self, grant: GrantId, end: EarlyEnd) {
        self.engine.early_ends.add(grant, end);
        self.visit_soon(grant.key);
    }
}
