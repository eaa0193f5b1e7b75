//! Taking in the node's news, and writing an adopted table to the keyspace, a slice at a time.

use std::sync::Arc;

use super::context::Turn;
use super::inspect::Peeked;
use crate::change::Change;
use crate::format::snapshot;
use crate::group::{News, Shut, Standing};
use crate::host::{Access, Host, Key, ReadKey};
use crate::journal::{Entry, Record, Table, next_record};
use crate::lock::{Grant, Holder, Lock};
use crate::name::KeyRef;
use crate::rule::Rule;
use crate::state::{Copying, Void};
use crate::units::{ClockLead, Millis, Token};

/// A few milliseconds' work.
const HOLDERS_PER_SLICE: usize = 2_000;
/// A long name costs as much as a holder for each this many bytes.
const BYTES_PER_HOLDER: usize = 1_024;
/// Few locks take less of a table.
const USUAL_LOCK_BYTES: usize = 48;
const RETRY_AFTER: Millis = Millis(10);

impl<H: Host> Turn<'_, H> {
    /// It opens no key.
    pub fn heed(&mut self, news: News) {
        let was_leading = matches!(self.engine.trust.standing, Standing::Leading { .. });
        match &news.standing {
            Standing::Lost(shut) if was_leading => self.lose_trust(shut.clone()),
            Standing::Lost(_) => {}
            &Standing::Leading { confirmed, .. } => {
                if let Some((table, clock)) = news.adopted {
                    self.begin_restoring(table, clock);
                }
                self.confirm_through(confirmed);
            }
        }
        self.engine.trust.standing = news.standing;
        if news.floor > self.engine.floor() {
            self.raise_floor(news.floor);
        }
        if let Some(number) = news.wants_keyspace {
            self.engine.walk.collected = Some((number, Entry::default()));
            self.engine.walk.has_begun = false;
            self.engine.walk.want();
        }
        let handed_over = news.handed_over.map(|table| Copying::new(table.into()));
        self.engine.trust.handed_over.extend(handed_over);
        self.note_gate();
    }

    /// Returns the floor, which nothing lowers.
    pub fn raise_floor(&mut self, floor: Token) -> Token {
        self.engine.raise_floor(floor);
        if matches!(self.engine.trust.standing, Standing::Leading { .. }) {
            self.engine.entry.add_floor(floor);
        }
        self.engine.floor()
    }

    fn begin_restoring(&mut self, table: Arc<Table>, clock: ClockLead) {
        self.lose_trust(Shut::Recovering);
        let void = match self.engine.floor() {
            through if through > Token(0) && Rule::VoidOtherValues.holds() => {
                Void::new(through, table.locks.len() / USUAL_LOCK_BYTES)
            }
            _ => Void::default(),
        };
        self.engine.raise_floor(table.head.floor);
        self.engine.clock = Some(clock);
        let trust = &mut self.engine.trust;
        (trust.grace_until, trust.doubted_through) =
            (table.head.grace_until, table.head.doubted_through);
        trust.restoring = Some((Copying::new(table), void));
    }

    pub(super) fn copy_tables(&mut self) {
        if let Some((mut copying, mut void)) = self.engine.trust.restoring.take() {
            if !self.copy_slice(&mut copying, |turn, name, lock| {
                turn.restore(name, lock, &mut void)
            }) {
                self.engine.trust.restoring = Some((copying, void));
                return;
            }
            if void.through > Token(0) {
                self.engine.walk.void = Some(void);
                self.engine.walk.want();
            }
            // Another primary may have bound these grants to other connections meanwhile.
            self.engine.keys.forget_last_seen_in(None);
            self.engine.keys.start_sweep();
            self.note_gate();
        } else if let Some(mut copying) = self.engine.trust.handed_over.pop()
            && !self.copy_slice(&mut copying, Self::take_if_free)
        {
            self.engine.trust.handed_over.push(copying);
        }
    }

    /// `copy` returns false if it cannot write yet. Returns whether the table is done.
    fn copy_slice(
        &mut self,
        copying: &mut Copying,
        mut copy: impl FnMut(&mut Self, KeyRef<'_>, &Lock) -> bool,
    ) -> bool {
        let (mut offset, mut work) = (copying.offset, 0);
        while work < HOLDERS_PER_SLICE && copying.due <= self.monotonic {
            let Some(Record::Put(name, bytes)) = next_record(&copying.table.locks, &mut offset)
            else {
                return true;
            };
            let lock = snapshot::decode(bytes, Token::MAX).map(|(lock, _)| lock);
            let lock = lock.unwrap_or_default();
            work += 1.max(lock.len()) + name.bytes.len() / BYTES_PER_HOLDER;
            if lock.last_deadline() <= Some(self.now) || copy(self, name, &lock) {
                copying.offset = offset;
            } else {
                copying.due = self.monotonic + RETRY_AFTER;
            }
        }
        false
    }

    fn restore(&mut self, name: KeyRef<'_>, lock: &Lock, void: &mut Void) -> bool {
        let plain = |it: Holder<'_>| Grant {
            client: None,
            ..it.grant
        };
        let is_same = |old: &Lock| {
            old.len() == lock.len() && old.holders().map(plain).eq(lock.holders().map(plain))
        };
        let found = self.host.peek(name).map(|key| key.lock().map(is_same));
        match (found, self.host.home(name)) {
            (Ok(Some(true)), _) => {}
            (Ok(_), Access::NotNow) => return false,
            (Ok(_), Access::Writable) => self.overwrite(name, lock),
            // Its slot may be on its way here.
            (Ok(Some(false)), Access::Moved) => self.engine.arrivals.push(name.into()),
            // It is probably from an old snapshot, but it may be somebody's data.
            (Err(_), _) => {
                let trust = &mut self.engine.trust;
                trust.hidden_until = trust
                    .hidden_until
                    .max(lock.last_deadline().unwrap_or_default());
                trust
                    .hidden
                    .insert((name.db, name.bytes.into()), Lock::of(lock.holders()));
            }
            (Ok(None), Access::Moved) => {
                self.engine.entry.add_state(name, None);
                return true;
            }
        }
        void.leave_out(name);
        true
    }

    fn take_if_free(&mut self, name: KeyRef<'_>, lock: &Lock) -> bool {
        let access = self.host.home(name);
        let key = self.peek(name);
        let is_held = |lock: &Lock| self.live(None, lock.holders()).next().is_some();
        let is_free = |key: Peeked<H::ReadKey>| !key.lock().is_some_and(is_held);
        if access == Access::Writable && key.is_ok_and(is_free) {
            self.overwrite(name, lock);
            self.note_arrival(name, lock);
        }
        access != Access::NotNow
    }

    /// Sends replicas and the AOF the same. It is no event: the holders have not changed, only this copy.
    fn overwrite(&mut self, name: KeyRef<'_>, lock: &Lock) {
        let Ok(mut key) = self.host.open(name) else {
            return;
        };
        let identity = |it: Holder<'_>| (it.grant.is_remainder(), it.grant.share());
        let stays = |old: Holder<'_>| {
            let new = lock.holder_of(old.grant.token);
            new.is_some_and(|new| new.owner == old.owner && identity(new) == identity(old))
        };
        let has_others = key.lock().is_some_and(|old| !old.holders().all(stays));
        let updates = lock.holders().map(Change::Update);
        for change in has_others
            .then_some(Change::BreakAll)
            .into_iter()
            .chain(updates)
        {
            key.apply(&change);
            key.replicate(&change);
        }
        key.announce(None);
    }
}
