//! Everything that happens because time has passed, or that an earlier turn put off.
//!
//! Each kind of work has a budget of its own in every tick. So no kind can starve another, however
//! much of it there is, and a tick stays short. Housekeeping gets more while commands add to it.

use super::context::{BUDGET, ENTRIES_PER_UNIT, Turn};
use crate::host::Host;
use crate::state::{Departure, Engine, KeyId, Urgency};
use crate::units::Monotonic;

/// The most visits that one command can cause a key: for a close, a linger, a lapse and an expiry.
const VISITS_PER_ARRIVAL: usize = 4;

impl<H: Host> Turn<'_, H> {
    pub fn tick(&mut self) {
        let now = self.monotonic;
        self.engine.may_have_changed = true;
        let extra_rounds = (VISITS_PER_ARRIVAL * self.engine.arrears) / BUDGET;

        self.give_up_on_overdue();
        self.copy_tables();
        self.journal_arrivals();
        self.walk_on();

        // What a client is waiting for. A grant or a DEADLOCK that is due beats a timeout.
        self.note_each(|engine| engine.queues.end_overdue_reservation(now));
        self.visit_each(|engine| engine.alarms.take_due(Urgency::HandOff, now));
        self.visit_each(|engine| engine.alarms.take_due_at_gate());
        self.for_each(
            |engine| engine.queues.waits().first_unsearched(),
            Self::detect_deadlock,
        );
        self.for_each(
            |engine| engine.queues.take_overdue_wait(now),
            Self::time_out,
        );
        self.for_each(
            |engine| engine.observers.take_overdue(now),
            Self::time_out_observer,
        );
        self.for_each(
            |engine| engine.queues.waits().first_decided(),
            |turn, client| _ = turn.answer(client, None),
        );

        for _ in 0..=extra_rounds {
            self.keep_house(now);
        }
        for urgency in [Urgency::HandOff, Urgency::Housekeeping] {
            let work = self.visit_each(|engine| engine.alarms.take_due_recheck(urgency, now));
            self.engine.alarms.rest_after_rechecks(urgency, work, now);
        }
        // Last, because the tick's own work is no arrival.
        self.engine.arrears = 0;
    }

    fn keep_house(&mut self, now: Monotonic) {
        self.end_bindings(|bindings| bindings.take_next_of(bindings.first_closed()?));
        self.visit_each(|engine| engine.alarms.take_due(Urgency::Housekeeping, now));
        self.visit_each(|engine| engine.keys.next_in_sweep());
        self.note_each(|engine| engine.queues.remove_overdue_place(now));
        self.for_each(
            |engine| engine.bars.remove_overdue(now),
            |turn, ()| turn.spend(1),
        );
        self.engine.garbage.free(4 * BUDGET * ENTRIES_PER_UNIT);
    }

    fn note_each(&mut self, next: impl FnMut(&mut Engine) -> Option<Departure>) {
        self.for_each(next, |turn, departure| {
            turn.note_departure(departure);
            turn.spend(1);
        });
    }

    fn visit_each(&mut self, next: impl FnMut(&mut Engine) -> Option<KeyId>) -> usize {
        self.for_each(next, Self::visit)
    }

    /// One batch, in which `act` must spend something on each item. Returns the work done.
    fn for_each<T>(
        &mut self,
        mut next: impl FnMut(&mut Engine) -> Option<T>,
        act: impl Fn(&mut Self, T),
    ) -> usize {
        self.batch(|turn| next(turn.engine).map(|item| act(turn, item)).is_some())
    }
}
