//! One command, timer or event, during which time stands still.

use crate::host::Host;
use crate::state::{Engine, KeyId};
use crate::units::{Millis, Monotonic, UnixMs, UnixUs};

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
    /// Read on first use, since an uncontended call has no need of it.
    monotonic: Option<Monotonic>,
    pub(super) work_left: usize,
    /// The key whose queue is being served, and so needs no alarm to be served.
    pub(super) serving: Option<KeyId>,
}

impl Engine {
    #[inline(always)]
    pub fn turn<'t, H: Host>(&'t mut self, host: &'t mut H) -> Turn<'t, H> {
        // A turn that may end a wait reads the monotonic clock first. The other order would count a
        // pause between the readings as time waited, and the client would trust its lease too long.
        let monotonic = (!self.queues.waits().is_empty()).then(|| host.monotonic_clock());
        let now_us = host.wall_clock();
        Turn {
            engine: self,
            host,
            now_us,
            now: now_us.millis(),
            monotonic,
            work_left: BUDGET,
            serving: None,
        }
    }
}

impl<H: Host> Drop for Turn<'_, H> {
    #[inline]
    fn drop(&mut self) {
        self.engine.end_turn();
    }
}

impl<H: Host> Turn<'_, H> {
    pub(super) fn monotonic(&mut self) -> Monotonic {
        *self
            .monotonic
            .get_or_insert_with(|| self.host.monotonic_clock())
    }

    /// `None` outside a grace period.
    #[inline(always)]
    pub(super) fn grace_end(&mut self) -> Option<Monotonic> {
        let grace = self.host.policy().grace;
        let end = self.engine.primary_since + grace;
        (grace > Millis(0) && self.monotonic() < end).then_some(end)
    }

    #[inline(always)]
    pub(super) fn grace_left(&mut self) -> Option<Millis> {
        self.grace_end().map(|end| self.monotonic().until(end))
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
