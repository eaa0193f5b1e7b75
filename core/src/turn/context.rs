//! One command, timer or event, during which time stands still.

use crate::group::{Receipt, Shut};
use crate::host::Host;
use crate::state::{Engine, KeyId};
use crate::units::{Clocks, Millis, Monotonic, UnixMs, UnixUs};

/// How much a turn may do of work that can be put off, before it lets other clients be heard. One
/// unit is about one key written, or one client woken.
pub(super) const BUDGET: usize = 64;

/// How many entries of the engine's own state can be updated for one unit of work.
pub(super) const ENTRIES_PER_UNIT: usize = 8;

/// The host makes one call on a turn and drops it. It then asks for [`Engine::next_alarm`], and calls
/// [`Turn::tick`] by that time.
pub struct Turn<'t, H: Host> {
    pub(super) engine: &'t mut Engine,
    pub(super) host: &'t mut H,
    pub(super) now_us: UnixUs,
    pub(super) now: UnixMs,
    pub(super) monotonic: Monotonic,
    /// For the last entry that this turn has journalled.
    receipt: Receipt,
    /// The entry is left to the next turn.
    pub(super) keeps_entry: bool,
    pub(super) work_left: usize,
    /// The key whose queue is being served, and so needs no alarm to be served.
    pub(super) serving: Option<KeyId>,
}

impl<H: Host> Drop for Turn<'_, H> {
    #[inline]
    fn drop(&mut self) {
        if !self.keeps_entry {
            self.seal();
        }
        self.engine.end_turn();
    }
}

impl<'t, H: Host> Turn<'t, H> {
    #[inline(always)]
    pub(super) fn new(engine: &'t mut Engine, host: &'t mut H, now: Clocks) -> Self {
        // A flush that was kept has set an alarm.
        engine.may_have_changed |= !engine.entry.is_empty();
        Self {
            engine,
            host,
            now_us: now.wall,
            now: now.wall.millis(),
            monotonic: now.monotonic,
            receipt: Receipt::Confirmed,
            keeps_entry: false,
            work_left: BUDGET,
            serving: None,
        }
    }

    /// Journals what has changed so far, and says what has become of it all.
    #[inline]
    pub(super) fn seal(&mut self) -> Receipt {
        if !self.engine.entry.is_empty() {
            self.engine.entry.time = self.now;
            self.receipt = self.host.journal(&self.engine.entry, self.monotonic);
            self.engine.entry.clear();
        }
        self.receipt
    }

    /// `None` outside a grace period.
    #[inline]
    pub(super) fn grace_left(&self) -> Option<Millis> {
        let until = self.engine.trust.grace_until;
        (self.now < until).then(|| until.since(self.now))
    }

    /// Whether a grant, a re-entry or a renewal may be written now.
    #[inline]
    pub(super) fn gate(&self) -> Result<(), Shut> {
        self.engine.trust.gate().map_err(Shut::clone)
    }

    /// The time that a reply may promise.
    #[inline]
    pub(super) fn time_left(&self, deadline: UnixMs) -> Millis {
        let (left, policy) = (deadline.since(self.now), self.host.policy());
        if policy.caps_time_left {
            left.min(policy.max_lease)
        } else {
            left
        }
    }

    pub(super) fn spend(&mut self, work: usize) {
        self.work_left = self.work_left.saturating_sub(work);
    }

    /// Repeats `step` until it returns false or has spent a budget of its own. The turn's budget is
    /// charged too. Returns the work done.
    pub(super) fn batch(&mut self, mut step: impl FnMut(&mut Self) -> bool) -> usize {
        let left_before = std::mem::replace(&mut self.work_left, BUDGET);
        while self.work_left > 0 && step(self) {}
        let spent = BUDGET - self.work_left;
        self.work_left = left_before.saturating_sub(spent);
        spent
    }
}
