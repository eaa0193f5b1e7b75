//! A replica's side: it reports what it has, and does as its primary says.

use std::mem;

use super::common::Common;
use super::message::{Download, Order, Piece, Report};
use crate::format::FormatError;
use crate::journal::{Base, Bound, Epoch, File, Frame, Id, Position, Recipe, decode_all};
use crate::rule::Rule;
use crate::units::{ClockLead, Millis, Monotonic, UnixUs};

const SILENT_AFTER: Millis = Millis(1_000);
/// Two machines' clocks drift apart by less than one part in this many.
const DRIFT_DIVISOR: u64 = 1_000;
/// A smaller change in what is known of the primary's clock is not worth storing.
const CLOCK_GRAIN_US: i64 = 1_000;

/// What the host does after an order.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Report,
    Dial(String, u16),
    /// Hang up, [leave](super::Node::set_leaving) through the last primary, and then dial this one again.
    LeaveOldGroup,
    /// The node has left, or is not wanted.
    HangUp,
}

#[derive(Default)]
pub(super) struct Follower {
    /// This primary is in the node's group, or keeps no journal for it.
    knows_primary: bool,
    /// It has opted out, or its module is older than the journal.
    primary_has_no_journal: bool,
    primary_had_journal: bool,
    /// The keyspace has had a lock from this primary.
    has_applied_lock: bool,
    pub is_leaving: bool,
    pub has_left: bool,
    download: Download,
    /// The offset that the primary has asked for.
    upload: Option<u64>,
    /// When it last had all that the primary had to send.
    followed_at: Option<Monotonic>,
    clock_checked_at: Monotonic,
}

impl Follower {
    pub fn is_following(&self, now: Monotonic) -> bool {
        self.followed_at.is_some_and(|at| now < at + SILENT_AFTER)
    }

    /// Redis's own replication has begun, so this node can now be promoted in that primary's place.
    pub fn link_up<F: File>(&mut self, common: &mut Common<F>) {
        if common.facts.settings.opts_out() {
            common.join(None);
        } else if !self.knows_primary && Rule::NeverFoundAfterLinking.holds() {
            common.set_displaced(true);
        }
    }

    pub fn note_no_journal<F: File>(&mut self, common: &mut Common<F>) {
        (self.knows_primary, self.primary_has_no_journal) = (true, true);
        // The locks so far are in the journal. A primary may have restarted without its module by mistake.
        self.has_applied_lock &= !mem::take(&mut self.primary_had_journal);
        common.set_displaced(false);
        self.leave_if_outdated(common);
    }

    /// So it has a journal, even if it had none before.
    pub fn note_denied<F: File>(&mut self, common: &mut Common<F>) {
        if mem::take(&mut self.primary_has_no_journal) {
            self.knows_primary = false;
            self.link_up(common);
        }
    }

    pub fn note_lock_applied<F: File>(&mut self, common: &mut Common<F>) {
        self.has_applied_lock = true;
        self.leave_if_outdated(common);
    }

    /// Only the keyspace has such a primary's locks.
    fn leave_if_outdated<F: File>(&self, common: &mut Common<F>) {
        if self.primary_has_no_journal && self.has_applied_lock && common.group().is_some() {
            common.join(None);
        }
    }

    pub fn redial<F: File>(&mut self, common: &mut Common<F>) {
        (self.download, self.upload, self.followed_at) = (Download::default(), None, None);
        common.journal.drop_table(false);
    }

    pub fn is_ready<F: File>(&self, common: &Common<F>) -> bool {
        let journal = &common.journal;
        journal.is_settled() && (self.upload.is_none() || journal.table().is_some())
    }

    pub fn report<F: File>(&mut self, common: &Common<F>, now: Monotonic) -> Report {
        let is_ready = self.is_ready(common);
        let (offset, most) = (self.upload.take_if(|_| is_ready), common.facts.piece_bytes);
        Report {
            name: common.facts.name.clone(),
            may_join: common.facts.may_join,
            is_leaving: self.is_leaving,
            state: is_ready.then(|| common.state(now)),
            upload: (common.journal.table().zip(offset))
                .map(|(it, offset)| Piece::of(it, offset, most)),
        }
    }

    pub fn obey<F: File>(
        &mut self,
        common: &mut Common<F>,
        order: Order,
        now: Monotonic,
    ) -> Result<Next, FormatError> {
        match order {
            Order::Wait(group) => self.note_group(common, group),
            Order::Promise(group, epoch) => return Ok(self.promise(common, group, epoch)),
            Order::Upload(offset) => {
                self.upload = common.journal.head().map(|_| offset);
                if offset == 0 {
                    common.journal.drop_table(self.upload.is_some());
                }
            }
            Order::Table(time, piece) => self.take_piece(common, time, piece, now),
            Order::Entries {
                time,
                after,
                frames,
            } => self.append(common, time, after, &frames, now)?,
            Order::Farewell => return Ok(Next::HangUp),
            Order::Upstream(host, port) => return Ok(Next::Dial(host, port)),
            Order::Alone => {
                self.note_no_journal(common);
                return Ok(Next::HangUp);
            }
        }
        Ok(Next::Report)
    }

    fn note_group<F: File>(&mut self, common: &mut Common<F>, group: Option<Id>) {
        // While it leaves, it speaks to another primary than the one that it replicates.
        if self.is_leaving {
            return;
        }
        (self.primary_has_no_journal, self.primary_had_journal) = (false, true);
        self.knows_primary = group.is_some() && group == common.journal.meta.group;
        if self.knows_primary {
            common.set_displaced(false);
        }
    }

    fn promise<F: File>(&mut self, common: &mut Common<F>, group: Id, epoch: Epoch) -> Next {
        if common.journal.meta.group != Some(group) {
            if self.is_leaving {
                return Next::HangUp;
            }
            let is_missed = common.journal.head().is_some_and(|head| {
                !head.lists.is_only(common.id()) && head.lists.iter().any(|it| it.has(common.id()))
            });
            if is_missed && !self.has_left && common.facts.settings.fixed_size().is_none() {
                return Next::LeaveOldGroup;
            }
            common.join(Some(group));
            self.has_left = false;
        }
        self.note_group(common, Some(group));
        if epoch > common.journal.meta.promise || !Rule::RefuseOlderEpochs.holds() {
            common.promise(epoch);
        }
        Next::Report
    }

    fn take_piece<F: File>(
        &mut self,
        common: &mut Common<F>,
        time: UnixUs,
        piece: Piece,
        now: Monotonic,
    ) {
        let (meta, head) = (&common.journal.meta, &piece.head);
        if (meta.group, meta.promise) != (Some(head.group), head.position.epoch) {
            return;
        }
        self.note_group(common, Some(piece.head.group));
        if let Some(mut table) = self.download.add(piece) {
            table.head.floor = table.head.floor.max(common.journal.floor());
            self.clock_checked_at = now;
            common.journal.replace(Recipe {
                head: table.head,
                base: Base::Locks(table.locks),
                shift: 0,
                added: Vec::new(),
                clock: Some(ClockLead::between(now, time)),
                adopted_from: None,
            });
        }
    }

    fn append<F: File>(
        &mut self,
        common: &mut Common<F>,
        time: UnixUs,
        after: Position,
        frames: &[u8],
        now: Monotonic,
    ) -> Result<(), FormatError> {
        let (journal, meta) = (&common.journal, &common.journal.meta);
        let follows_on = journal.head().is_some_and(|head| head.position == after);
        if !follows_on || meta.promise != after.epoch || meta.gap != Bound::NONE {
            return Ok(());
        }
        self.note_group(common, common.journal.meta.group);
        self.followed_at = Some(now);
        self.check_clock(common, ClockLead::between(now, time), now);
        common.journal.drop_table(false);
        for frame in decode_all(frames) {
            match frame?.0 {
                entry @ (Frame::Records { .. } | Frame::Lists(_)) => {
                    common.journal.append(&entry, now);
                }
                Frame::Meta(_) | Frame::Table { .. } => return Err(FormatError::Malformed),
            }
        }
        Ok(())
    }

    /// A message that was delayed shows too early a time, so the best earlier one stands, less its drift.
    fn check_clock<F: File>(&mut self, common: &mut Common<F>, shown: ClockLead, now: Monotonic) {
        let known = common.journal.meta.clock;
        let drift = (now.micros_since(self.clock_checked_at) / DRIFT_DIVISOR) as i64;
        let clock = known.map_or(shown, |known| shown.max(ClockLead(known.0 - drift)));
        if known.is_none_or(|known| (clock.0 - known.0).abs() > CLOCK_GRAIN_US) {
            common.journal.meta.clock = Some(clock);
            common.journal.write_meta();
        } else if (shown.0 - clock.0).abs() > CLOCK_GRAIN_US {
            return;
        }
        self.clock_checked_at = now;
    }
}
