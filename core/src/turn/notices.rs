//! What the server reports between commands, or in the middle of one. A notice never opens a key:
//! it records what must happen, and the next command or visit to that key does it.

use super::context::Turn;
use crate::error::Error;
use crate::group::Shut;
use crate::host::Host;
use crate::journal::Record;
use crate::name::{KeyName, KeyRef};
use crate::units::{ClientId, Millis, Token, UnixMs};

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
    /// The unlinked lock with this oldest token has been freed, so it is at no other key.
    Freed(Token),
    /// Some lock has moved to another key.
    Moved,
    /// The unlinked lock with this oldest token, which left this key then, lives on somewhere else.
    Survived(KeyName, Token, UnixMs),
    /// This many live grants were lost to other commands.
    Destroyed(usize),
    /// The module has caught this many more panics.
    Panicked(u64),
    /// A record from a slot's source has changed this key.
    Imported(KeyName),
    /// `None` is every database. If a load follows, the node must stop leading before the next turn.
    Flushed(Option<i32>),
    Swapped(i32, i32),
    /// The keys of these slots have gone, each unreported. A range includes both its ends.
    SlotsDropped(Vec<(u16, u16)>),
    /// A woken client's reply is on its way.
    Delivered(ClientId),
    /// A parked or woken client will get no reply.
    Abandoned(ClientId),
    ConnectionClosed(ClientId),
    Demoted,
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
                if last_deadline > self.now {
                    self.journal_unlinking(name.as_ref(), oldest);
                } else {
                    self.engine.stats.lapses += holders as u64;
                    if last_deadline > self.engine.entry.time && self.engine.is_restored() {
                        self.engine.entry.add(&Record::Tick);
                    }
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
            Notice::Freed(oldest) => _ = self.engine.walk.moved.remove(&oldest),
            Notice::Moved => self.seek_missing_ttls(),
            Notice::Survived(name, oldest, left_at) => {
                if self.engine.is_restored() {
                    (self.engine.entry).add(&Record::Moved(name.as_ref(), oldest, left_at));
                }
            }
            Notice::Imported(name) => {
                self.look_again_at(name.as_ref());
                if self.engine.arrivals.last() != Some(&name) {
                    self.engine.arrivals.push(name);
                }
            }
            Notice::Flushed(db) => {
                self.replace_keys(db, &Record::Flush(db));
                // DEBUG RELOAD flushes too, and says so only afterwards.
                self.keeps_entry = true;
            }
            Notice::Swapped(first, second) => {
                let has_hidden = !self.engine.trust.hidden.is_empty();
                self.engine.keys.forget_last_seen_in(Some(first));
                self.replace_keys(Some(second), &Record::Swap(first, second));
                self.engine.walk.needs_another |= self.engine.walk.has_begun;
                // What is void or hidden is known by database.
                if self.engine.walk.void.is_some() || has_hidden {
                    self.seal();
                    self.recover();
                }
                self.seek_missing_ttls();
            }
            Notice::SlotsDropped(ranges) => {
                self.journal_mass_change(&Record::DropSlots(ranges));
                self.engine.keys.start_sweep();
            }
            Notice::Delivered(client) => {
                while let Some(grant) = self.engine.undelivered.take_next(client) {
                    self.engine.untrack_if_unused(grant.key);
                }
            }
            Notice::Abandoned(client) => {
                self.suspend_wait(client, Millis(0));
                self.remove_observer(client);
                self.engine.held_replies.remove_client(client);
                self.undo_undelivered(client);
            }
            Notice::ConnectionClosed(client) => {
                self.engine.queues.cut_reservations_of(client);
                self.engine.bindings.note_closed(client, self.now);
                self.end_bindings(|bindings| bindings.take_next_of(client));
            }
            Notice::Demoted => {
                self.lose_trust(Shut::Recovering);
                // A replica decides nothing, and what it knew would be stale by its next promotion.
                self.engine.forget_keys(&Error::Moved);
                self.engine.arrivals = Vec::new();
            }
        }
    }

    /// The journal drops the lock, and takes it in again if it turns up at another key.
    fn journal_unlinking(&mut self, name: KeyRef<'_>, oldest: Token) {
        if self.engine.is_restored() {
            if !self.engine.walk.is_void(name, oldest) {
                self.engine.entry.add(&Record::Destroy(name, oldest));
                self.engine.walk.moved.insert(oldest);
            }
            self.engine.walk.want();
        }
    }

    fn seek_missing_ttls(&mut self) {
        if self.engine.has_restored && self.engine.is_restored() {
            self.engine.walk.seeks_missing_ttls = true;
            self.engine.walk.want();
        }
    }

    fn replace_keys(&mut self, db: Option<i32>, record: &Record<'_>) {
        self.journal_mass_change(record);
        (self.engine.trust.hidden).retain(|name, _| db.is_some_and(|db| db != name.0));
        self.engine.keys.forget_last_seen_in(db);
        self.engine.keys.start_sweep();
    }

    /// What happens to the keyspace before it has been restored is undone.
    fn journal_mass_change(&mut self, record: &Record<'_>) {
        if self.engine.is_restored() {
            self.engine.entry.add(record);
        } else if self.engine.trust.restoring.is_some() {
            self.recover();
        }
    }
}
