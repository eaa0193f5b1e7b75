//! One command, timer or event, during which time stands still.

use crate::host::Host;
use crate::quorum::{Event, Shut};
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
    /// At most how long after `now_us` that was.
    monotonic_lag_us: u64,
    pub(super) work_left: usize,
    /// The key whose queue is being served, and so needs no alarm to be served.
    pub(super) serving: Option<KeyId>,
}

impl Engine {
    #[inline(always)]
    pub fn turn<'t, H: Host>(&'t mut self, host: &'t mut H) -> Turn<'t, H> {
        let monotonic = (host.policy().grace > Millis(0)).then(|| host.monotonic_clock());
        let now_us = host.wall_clock();
        if let Some(before) = monotonic {
            // No grant may be decided on a reading that has stepped.
            self.look_for_clock_step(before, now_us, host.monotonic_clock());
        }
        Turn {
            engine: self,
            host,
            now_us,
            now: now_us.millis(),
            monotonic,
            monotonic_lag_us: 0,
            work_left: BUDGET,
            serving: None,
        }
    }

    /// The host calls this now and then. It returns how far the wall clock has stepped forward since
    /// the last call, which ended leases early by as much.
    pub fn take_clock_step(&mut self, host: &impl Host) -> Option<Millis> {
        let (before, wall) = (host.monotonic_clock(), host.wall_clock());
        self.look_for_clock_step(before, wall, host.monotonic_clock());
        self.unreported_step.take()
    }

    fn look_for_clock_step(&mut self, before: Monotonic, wall: UnixUs, after: Monotonic) {
        if let Some(step) = self.clock.observe(before, wall, after) {
            self.unreported_step.get_or_insert_default().0 += step.0;
            self.stats.clock_steps += 1;
            self.grace_began = after;
            self.quorum.handle(after, Event::ClockSteppedForward);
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
        self.monotonic.unwrap_or_else(|| {
            let now = *self.monotonic.insert(self.host.monotonic_clock());
            self.monotonic_lag_us = self.host.wall_clock().0.saturating_sub(self.now_us.0);
            now
        })
    }

    /// Until the moment at which this turn's leases begin, and no later. If a pause between the two
    /// clocks' readings counted as time waited, the client would trust its lease for too long.
    pub(super) fn micros_since(&mut self, earlier: Monotonic) -> u64 {
        let micros = self.monotonic().micros_since(earlier);
        micros.saturating_sub(self.monotonic_lag_us)
    }

    /// `None` outside a grace period. In majority mode there is none, since the gate does its job.
    #[inline(always)]
    pub(super) fn grace_end(&mut self) -> Option<Monotonic> {
        let grace = self.host.policy().grace;
        if grace == Millis(0) || self.engine.quorum.is_on() {
            return None;
        }
        let end = self.engine.grace_began + grace;
        (self.monotonic() < end).then_some(end)
    }

    #[inline]
    pub(super) fn grace_left(&mut self) -> Option<Millis> {
        self.grace_end().map(|end| self.monotonic().until(end))
    }

    /// Whether a grant, a re-entry or a renewal may be written now.
    #[inline]
    pub(super) fn gate(&mut self) -> Result<(), Shut> {
        if self.engine.quorum.is_on() {
            self.ask_gate()
        } else {
            Ok(())
        }
    }

    /// Also tells the alarms when the keys behind the gate can be served.
    pub(super) fn ask_gate(&mut self) -> Result<(), Shut> {
        let now = self.monotonic();
        let gate = self.engine.quorum.gate(now);
        let opens_in = gate.map_or_else(|shut| shut.opens_in(), |()| Some(Millis(0)));
        let opens_at = opens_in.map(|span| now + span);
        self.engine.may_have_changed = true;
        self.engine.alarms.note_gate_opens(opens_at);
        gate
    }

    /// The time that a reply may promise. Majority mode's safety rests on none being longer than the
    /// longest lease, whatever deadline is stored.
    #[inline]
    pub(super) fn time_left(&self, deadline: UnixMs) -> Millis {
        let left = deadline.since(self.now);
        if self.engine.quorum.is_on() {
            left.min(self.host.policy().max_lease)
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
