//! Beginning a turn: reading the clocks, and noticing that the wall clock has stepped.

use super::context::Turn;
use crate::group::{Shut, Standing};
use crate::host::Host;
use crate::rule::Rule;
use crate::state::Engine;
use crate::units::{ClockLead, Clocks};

/// Smaller steps pass, until they add up to this. A slew moves both clocks, and so is none.
const TOLERANCE_US: u64 = 100_000;

impl Engine {
    #[inline(always)]
    pub fn turn<'t, H: Host>(&'t mut self, host: &'t mut H) -> Turn<'t, H> {
        // In this order, a pause between the two never counts as time that a client has waited.
        let (monotonic, wall) = (host.monotonic_clock(), host.wall_clock());
        let now = Clocks { wall, monotonic };
        if self.clock.is_some_and(|clock| is_near(clock, now)) {
            return Turn::new(self, host, now);
        }
        self.turn_after_step(host)
    }

    /// No lease may be judged by a reading that has stepped.
    #[cold]
    fn turn_after_step<'t, H: Host>(&'t mut self, host: &'t mut H) -> Turn<'t, H> {
        let now = Clocks::read(|| host.monotonic_clock(), || host.wall_clock());
        let before = *self.clock.get_or_insert(now.lead());
        let mut turn = Turn::new(self, host, now);
        if !is_near(before, now) {
            turn.engine.clock = Some(now.lead());
            turn.engine.stats.clock_steps += 1;
            turn.host
                .report_clock_step((now.lead().0 - before.0) / 1000);
            let is_leading = matches!(turn.engine.trust.standing, Standing::Leading { .. });
            if is_leading && Rule::RecoverAfterClockStep.holds() {
                turn.recover();
            }
        }
        turn
    }
}

impl<H: Host> Turn<'_, H> {
    /// For a leader whose keyspace may no longer be what its journal says.
    pub(super) fn recover(&mut self) {
        self.host.recover();
        self.lose_trust(Shut::Recovering);
    }
}

#[inline]
fn is_near(clock: ClockLead, now: Clocks) -> bool {
    now.lead().0.abs_diff(clock.0) <= TOLERANCE_US
}
