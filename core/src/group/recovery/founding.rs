//! The first table of a new group.

use super::{Answer, Recovery, cover_gap, keyspace_if};
use crate::group::adoption::{Adoption, Source};
use crate::group::common::Common;
use crate::journal::{Bound, Epoch, File, Head, Lists, Position};
use crate::units::{Millis, Monotonic, Token, UnixMs};

impl Recovery {
    /// From the best journal at hand, and whatever the keyspace has that is newer.
    pub(super) fn found<F: File>(&mut self, common: &mut Common<F>, now: Monotonic) -> Adoption {
        let (settings, answers) = (common.facts.settings, Self::answers(common, now));
        let of_group = answers.iter().filter(|it| it.state.group == common.group());
        let best = of_group
            .filter(|it| it.position().is_some())
            .max_by_key(|it| it.position());
        let floor_of = |it: &Answer| it.state.floor.max(it.state.gap.token);
        let count = common.journal.meta.promise.count.saturating_add(1);
        let primary = common.id();
        self.has_founded =
            !self.is_forced && !settings.opts_out() && settings.fixed_size().is_none();
        let is_from_nothing = self.has_founded && best.is_none();
        let mut head = Head {
            group: common.fresh_id(),
            position: Position {
                epoch: Epoch { count, primary },
                seq: 0,
            },
            time: UnixMs(0),
            lists: Lists::of(vec![common.as_member()]),
            floor: answers.iter().map(floor_of).max().unwrap_or_default(),
            grace_until: UnixMs(0),
            doubted_through: Token(0),
            is_unused: is_from_nothing,
        };
        let (mut grace_ends, keyspace_floor) = (None, common.facts.keyspace_floor);
        let mut continues = None;
        if !self.is_forced && settings.fixed_size().is_none() {
            if let Some(best @ Answer { state, .. }) = best {
                continues = best.end().filter(|_| state.gap == Bound::NONE);
                head.grace_until = state.head.as_ref().map_or(UnixMs(0), |it| it.grace_until);
                cover_gap(&mut head, state.gap);
            } else if settings.grace() > Millis(0) {
                grace_ends = Some(self.since + settings.grace());
                head.doubted_through = keyspace_floor;
            }
        }
        let needs_founders = settings.fixed_size().is_some() || is_from_nothing;
        let waited_since = (!self.is_forced).then_some(self.since);
        Adoption {
            head,
            source: best.map_or(Source::Locks(Vec::new()), Answer::source),
            continues,
            clock: best.and_then(|it| it.clock),
            keyspace: keyspace_if(keyspace_floor > best.map_or(Token(0), |it| it.state.floor)),
            invites: (needs_founders && settings.founders() > 1).then_some(waited_since),
            grace_ends,
            is_written: false,
        }
    }
}
