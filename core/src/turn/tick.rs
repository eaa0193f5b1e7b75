//! Everything that happens because time has passed, or that an earlier turn put off.
//!
//! Each kind of work has a budget of its own in every tick. So no kind can starve another, however
//! much of it there is, and a tick stays short.

use super::context::{BUDGET, ENTRIES_PER_UNIT, Turn};
use crate::host::Host;
use crate::state::{Engine, KeyId, Urgency};

impl<H: Host> Turn<'_, H> {
    pub fn tick(&mut self) {
        let now = self.monotonic();
        self.engine.may_have_changed = true;

        // What a client is waiting for. A grant or a DEADLOCK that is due beats a timeout.
        self.visit_each(|engine| engine.alarms.take_due(Urgency::HandOff, now));
        self.visit_each(|engine| engine.alarms.take_due_at_gate(now));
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

        // Housekeeping.
        self.for_each(
            |engine| engine.bindings.first_closed(),
            |turn, client| _ = turn.end_a_binding_of(client),
        );
        self.visit_each(|engine| engine.alarms.take_due(Urgency::Housekeeping, now));
        self.visit_each(|engine| engine.keys.next_in_sweep());
        self.batch(Self::forget_ended_grants);
        self.for_each(
            |engine| engine.queues.remove_overdue_place(now),
            |turn, departure| {
                turn.note_departure(departure);
                turn.spend(1);
            },
        );
        self.engine.garbage.free(4 * BUDGET * ENTRIES_PER_UNIT);
        let work = self.visit_each(|engine| engine.alarms.take_due_recheck(now));
        self.engine.alarms.rest_after_rechecks(work, now);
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
