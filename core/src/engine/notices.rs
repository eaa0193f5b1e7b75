//! What the server reports between commands, or in the middle of one. A notice never opens a key:
//! it records what must happen, and the next command or alarm for that key does it.

use super::watch::{Binding, Cut};
use super::{Engine, Turn};
use crate::{ClientId, Error, Host, KeyName, KeyRef, Millis, Token, UnixMs};

#[derive(Debug)]
pub enum Notice {
    /// Something other than the engine deleted, renamed, overwrote or expired a lock.
    Unlinked {
        name: KeyName,
        holders: usize,
        last_deadline: UnixMs,
    },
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
                self.settle_soon(name.as_ref());
            }
            Notice::KeyspaceReplaced => {
                self.engine
                    .watches
                    .names()
                    .iter()
                    .for_each(|name| self.settle_soon(name.as_ref()));
            }
            Notice::Delivered(client) => self.conclude_delivery(client, None),
            Notice::Abandoned(client) => {
                self.suspend_wait(client);
                self.conclude_delivery(client, Some(Cut::Undo));
            }
            Notice::ConnectionClosed(client) => self.cut_bound_grants(client),
            Notice::TokenSeen(token) => self.engine.floor.raise(token),
            Notice::Promoted => self.engine.primary_since = self.moment(),
            Notice::Demoted => self.forget_everything(),
        }
    }

    fn cut_bound_grants(&mut self, client: ClientId) {
        for (name, token) in self.engine.bound.remove(&client).into_iter().flatten() {
            if let Some(watch) = self.engine.watches.get_mut(name.as_ref())
                && let Some(binding) = watch.bindings.remove(&token)
            {
                watch.cut(token, Cut::Deadline(self.now + binding.linger));
                self.settle_soon(name.as_ref());
            }
        }
    }

    fn conclude_delivery(&mut self, client: ClientId, cut: Option<Cut>) {
        for (name, token) in self
            .engine
            .undelivered
            .remove(&client)
            .into_iter()
            .flatten()
        {
            if let Some(watch) = self.engine.watches.get_mut(name.as_ref())
                && watch.undelivered.remove(&token)
                && let Some(cut) = cut
            {
                watch.cut(token, cut);
                self.settle_soon(name.as_ref());
            }
            self.engine.unwatch_if_unneeded(name.as_ref());
        }
    }

    /// A replica decides nothing, and what it knew as a primary would be stale by its next promotion.
    fn forget_everything(&mut self) {
        while let Some(&place) = self.engine.places.keys().next() {
            self.fail_place(place, &Error::Moved);
        }
        for name in self.engine.watches.names() {
            self.forget_grants(name.as_ref());
            self.schedule(name.as_ref(), None);
        }
    }
}

impl Engine {
    /// Makes a grant ephemeral, in place of any earlier binding.
    #[inline(never)]
    pub(super) fn bind(
        &mut self,
        name: KeyRef<'_>,
        token: Token,
        client: ClientId,
        linger: Millis,
    ) {
        self.unbind(name, token);
        let watch = self.watches.get_or_add(name);
        watch.bindings.insert(token, Binding { client, linger });
        self.bound
            .entry(client)
            .or_default()
            .insert((watch.name.clone(), token));
    }

    pub(super) fn unbind(&mut self, name: KeyRef<'_>, token: Token) {
        if let Some(watch) = self.watches.get_mut(name)
            && let Some(Binding { client, .. }) = watch.bindings.remove(&token)
            && let Some(grants) = self.bound.get_mut(&client)
        {
            grants.remove(&(watch.name.clone(), token));
            if grants.is_empty() {
                self.bound.remove(&client);
            }
        }
    }

    /// Remembers a new grant until its reply goes out, to undo it if none can.
    pub(super) fn await_delivery(&mut self, name: KeyRef<'_>, token: Token, client: ClientId) {
        let watch = self.watches.get_or_add(name);
        watch.undelivered.insert(token);
        self.undelivered
            .entry(client)
            .or_default()
            .push((watch.name.clone(), token));
    }
}
