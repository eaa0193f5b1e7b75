//! All of the engine's state, and what holds between its parts.

use std::mem;

use super::alarms::Alarms;
use super::bars::Bars;
use super::bindings::Bindings;
use super::contention::Contention;
use super::early_ends::EarlyEnds;
use super::garbage::Garbage;
use super::held_replies::HeldReplies;
use super::observers::Observers;
use super::queues::Queues;
use super::shortest_lease::ShortestLease;
use super::stats::Stats;
use super::tracked::{GrantId, KeyId, TrackedKeys};
use super::trust::Trust;
use super::undelivered::Undelivered;
use super::walk::Walk;
use crate::error::Error;
use crate::group::Shut;
use crate::journal::Entry;
use crate::name::KeyName;
use crate::tokens::Floor;
use crate::units::{ClockLead, Monotonic, Token};

/// Nothing here is saved or replicated, except the floor.
///
/// Invariant, between turns: a key is tracked exactly while some part has a use for it.
pub struct Engine {
    pub(crate) floor: Floor,
    /// Of the clock that the deadlines are on. `None` until the first turn.
    pub(crate) clock: Option<ClockLead>,
    pub(crate) trust: Trust,
    /// What has changed and is not journalled yet. Only a flush stays here between turns.
    pub(crate) entry: Entry,
    /// The keys whose locks are to be journalled as they are found.
    pub(crate) arrivals: Vec<KeyName>,
    /// RESTORE has stored a lock at some time.
    pub(crate) has_restored: bool,
    pub(crate) walk: Walk,
    pub(crate) held_replies: HeldReplies,
    pub(crate) keys: TrackedKeys,
    pub(crate) queues: Queues,
    pub(crate) bars: Bars,
    pub(crate) observers: Observers,
    pub(crate) bindings: Bindings,
    pub(crate) undelivered: Undelivered,
    pub(crate) early_ends: EarlyEnds,
    pub(crate) alarms: Alarms,
    /// Units of work that have arrived while a tick was due, and that it must make up for.
    pub(crate) arrears: usize,
    pub(crate) garbage: Garbage,
    /// What has been counted since the last [`Self::settle_stats`].
    pub(crate) stats: Stats,
    pub(crate) settled_stats: Stats,
    pub(crate) contention: Contention,
    pub(crate) shortest_lease: ShortestLease,
    /// The keys for which this turn may have removed the last use.
    maybe_unused: Vec<KeyId>,
    /// Invariant: between turns, it is what `next_due` returns.
    next_alarm: Option<Monotonic>,
    /// False while the turn has dealt only with untracked keys, and so has nothing to finish.
    pub(crate) may_have_changed: bool,
    turns_until_check: usize,
}

impl Default for Engine {
    fn default() -> Self {
        Self {
            floor: Floor::default(),
            clock: None,
            trust: Trust::lost(Shut::Recovering),
            entry: Entry::default(),
            arrivals: Vec::new(),
            has_restored: false,
            walk: Walk::default(),
            held_replies: HeldReplies::default(),
            keys: TrackedKeys::default(),
            queues: Queues::default(),
            bars: Bars::default(),
            observers: Observers::default(),
            bindings: Bindings::default(),
            undelivered: Undelivered::default(),
            early_ends: EarlyEnds::default(),
            alarms: Alarms::default(),
            arrears: 0,
            garbage: Garbage::default(),
            stats: Stats::default(),
            settled_stats: Stats::default(),
            contention: Contention::default(),
            shortest_lease: ShortestLease::default(),
            maybe_unused: Vec::new(),
            next_alarm: None,
            may_have_changed: false,
            turns_until_check: 0,
        }
    }
}

impl Engine {
    /// Whether a request would be decided now, and not [put off](crate::Response::PutOff).
    pub fn readiness(&self) -> Result<(), &Shut> {
        self.trust.readiness()
    }

    /// Whether a grant would then be written.
    pub fn is_open(&self) -> bool {
        self.readiness().and(self.trust.gate()).is_ok()
    }

    /// Whether the keyspace holds the journal's locks.
    pub fn is_restored(&self) -> bool {
        self.trust.keyspace().is_ok()
    }

    /// Whether it holds no others.
    pub fn is_swept(&self) -> bool {
        self.is_restored() && self.walk.void.is_none()
    }

    pub fn floor(&self) -> Token {
        self.floor.get()
    }

    /// For what a file or a primary says. A [turn](crate::Turn::raise_floor) also journals it.
    pub fn raise_floor(&mut self, floor: Token) {
        self.floor.raise(floor);
    }

    /// The host learns of a reset only afterwards. It calls this whenever it knows that there has been
    /// none, so that what is counted later can outlive one.
    pub fn settle_stats(&mut self) {
        self.settled_stats.take_from(&mut self.stats);
    }

    pub fn has_unsettled_stats(&mut self) -> bool {
        self.stats.total() > 0
    }

    /// Whether a lock command has added to them.
    pub fn has_unsettled_requests(&mut self) -> bool {
        self.stats.has_requests()
    }

    pub fn reset_settled_stats(&mut self) {
        self.settled_stats = Stats::default();
    }

    /// True when nothing is kept in memory for any key or connection.
    pub fn is_idle(&self) -> bool {
        self.keys.is_empty()
            && self.queues.waits().is_empty()
            && self.bars.is_empty()
            && self.observers.is_empty()
            && self.garbage.is_empty()
    }

    /// When the next tick is due. The host asks after every turn.
    #[inline]
    pub fn next_alarm(&self) -> Option<Monotonic> {
        self.next_alarm
    }

    fn next_due(&self) -> Option<Monotonic> {
        let has_backlog = self.bindings.first_closed().is_some()
            || self.keys.is_sweeping()
            || !self.garbage.is_empty()
            || !self.entry.is_empty()
            || !self.arrivals.is_empty() && self.is_restored();
        if has_backlog {
            return Some(Monotonic::AT_ONCE);
        }
        let all = [
            self.queues.next_due(),
            self.bars.next_due(),
            self.observers.next_due(),
            self.alarms.next_due(),
            self.held_replies.next_due(),
            self.trust.next_due(),
            self.walk.due,
        ];
        all.into_iter().flatten().min()
    }

    /// The key's grants that some part refers to, perhaps with repeats.
    pub(crate) fn grants_known_at(&self, key: KeyId) -> impl Iterator<Item = GrantId> {
        let dependents = self.queues.waits().dependents_at(key);
        self.bindings
            .of_key(key)
            .chain(self.undelivered.of_key(key))
            .chain(self.early_ends.of_key(key))
            .chain(dependents.map(|(grant, _)| grant))
    }

    /// Whether a blocked client has an interest in the key.
    pub(crate) fn is_awaited(&self, key: KeyId) -> bool {
        self.queues.is_awaited(key) || self.observers.first_at(key).is_some()
    }

    fn is_in_use(&self, key: KeyId) -> bool {
        self.queues.places().any_at(key)
            || self.grants_known_at(key).next().is_some()
            || self.observers.first_at(key).is_some()
            || self.keys.needs_visit(key)
    }

    /// The key stays tracked until the turn ends, so that an id is good for a whole turn.
    pub(crate) fn untrack_if_unused(&mut self, key: KeyId) {
        if self.maybe_unused.last() != Some(&key) {
            self.maybe_unused.push(key);
        }
    }

    #[inline]
    pub(crate) fn end_turn(&mut self) {
        if self.may_have_changed {
            self.finish_changes();
        }
        if cfg!(debug_assertions) && !std::thread::panicking() {
            self.check_invariants_if_due();
        }
    }

    #[inline(never)]
    fn finish_changes(&mut self) {
        while let Some(key) = self.maybe_unused.pop() {
            if !self.is_in_use(key) {
                self.alarms.cancel_all(key);
                self.keys.untrack(key);
            }
        }
        self.maybe_unused.shrink_to(16);
        self.next_alarm = self.next_due();
        self.may_have_changed = false;
    }

    /// Fails every wait with `error`, and forgets every key.
    pub(crate) fn forget_keys(&mut self, error: &Error) {
        let garbage = &mut self.garbage;
        self.queues.fail_all(error, garbage);
        self.observers.send_all_away();
        self.keys.clear(garbage);
        mem::take(&mut self.bindings).discard(garbage);
        mem::take(&mut self.undelivered).discard(garbage);
        mem::take(&mut self.early_ends).discard(garbage);
        mem::take(&mut self.alarms).discard(garbage);
    }

    /// A small state is checked after every turn, and a large one seldom enough to stay usable.
    fn check_invariants_if_due(&mut self) {
        if self.turns_until_check > 0 {
            self.turns_until_check -= 1;
            return;
        }
        self.check_invariants();
        self.turns_until_check = self.keys_referred_to().count().saturating_sub(100);
    }

    fn keys_referred_to(&self) -> impl Iterator<Item = KeyId> {
        let grants = self.bindings.grants().chain(self.undelivered.grants());
        let grants = grants.chain(self.early_ends.grants());
        let keys = self
            .queues
            .keys()
            .chain(self.observers.keys())
            .chain(self.alarms.keys());
        keys.chain(grants.map(|grant| grant.key))
    }

    /// Panics if the state is corrupt. Debug builds call it by themselves.
    pub fn check_invariants(&self) {
        self.keys.check_invariants();
        self.queues.check_invariants();
        self.observers.check_invariants();
        self.bindings.check_invariants();
        self.undelivered.check_invariants();
        self.alarms.check_invariants();
        self.held_replies.check_invariants();
        assert!(self.maybe_unused.is_empty());
        assert_eq!(self.next_alarm, self.next_due());
        assert!(self.keys_referred_to().all(|key| self.keys.contains(key)));
        assert!(self.keys.ids().all(|key| self.is_in_use(key)));
    }
}
