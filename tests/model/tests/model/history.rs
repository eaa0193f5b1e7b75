//! What the history promises: after the time that it gives, no grant is missing, and none overlaps another.

use holdfast_core::journal::history::{Ending, Folder, PastGrant};
use holdfast_core::{Token, UnixMs};

use crate::plan::{Kind, Setup};
use crate::support::disk::START;
use crate::support::fake::Name;
use crate::support::folder::trade;
use crate::world::{Time, World};

/// Faults that can take a part of the history with them, unless they find another node that has it.
const LOSSES: [Kind; 3] = [Kind::PowerLoss, Kind::LostDisk, Kind::Members];

/// A grant that a client has been told of, and when it was decided.
pub struct Told(pub Name, pub Token, pub Time);

impl World {
    /// As a replica's own thread does after each new table.
    pub fn trade_history(&mut self, at: usize, primary: usize, calls: usize) {
        if !self.is_awake(primary) || !self.status(at).is_following {
            return;
        }
        let [own, other] = [at, primary].map(|at| self.process(at).host.node.unbroken_since());
        if let (Some(own), Some(other)) = (own, other) {
            let folders = [at, primary].map(|at| &self.servers[at].history);
            trade((folders[0], own), (folders[1], other), calls);
        }
    }

    pub fn judge_history(&mut self, primary: usize) {
        // One replica's chapters can lead to another's.
        let mut before = None;
        while before != Some(self.servers[primary].history.list()) {
            before = Some(self.servers[primary].history.list());
            for at in 0..self.plan.servers {
                if at != primary && self.is_up(at) {
                    self.trade_history(at, primary, usize::MAX);
                }
            }
        }
        // The times are then on clocks that disagree.
        let has_one_clock = !self.counts.contains_key("clock steps");
        let folder = self.servers[primary].history.clone();
        for key in *b"xyz" {
            let story = folder.story(&self.process(primary).host, key);
            let is_whole = story.since <= self.founded_at();
            let may_have_lost = self.plan.setup == Setup::FixedSize
                || LOSSES.iter().any(|it| self.plan.kinds.contains(it));
            assert!(is_whole || may_have_lost || !has_one_clock, "{story:?}");
            let oldest = story.grants.last().filter(|_| story.has_more);
            for &Told(_, token, at) in self.judge.told.iter().filter(|it| it.0 == key) {
                let is_promised =
                    has_one_clock && wall(at) > story.since || is_whole && !may_have_lost;
                let is_listed = story.grants.iter().any(|it| it.token == token);
                let is_left_out = oldest.is_some_and(|it| token < it.token);
                assert!(
                    is_listed || is_left_out || !is_promised,
                    "no {token:?} in {story:?}"
                );
            }
            if has_one_clock {
                self.judge_overlaps(&story.grants, story.since);
            }
            self.count(if is_whole {
                "whole histories"
            } else {
                "histories with a gap"
            });
        }
    }

    fn founded_at(&self) -> UnixMs {
        wall(self.judge.told.first().map_or(self.now, |it| it.2))
    }

    /// Each recovery can shift the times by as much as the nodes had misjudged each other's clocks.
    fn judge_overlaps(&self, grants: &[PastGrant], since: UnixMs) {
        let was_told = |it: &&PastGrant| self.judge.told.iter().any(|told| told.1 == it.token);
        let grants = Vec::from_iter(grants.iter().filter(was_told));
        for [newer, older] in grants.array_windows() {
            let was_released = older.ending == Some(Ending::Released) && older.start > since;
            if was_released && (newer.limit == 1 || older.limit == 1) {
                assert!(older.end <= newer.start, "{older:?} overlaps {newer:?}");
            }
        }
    }
}

fn wall(at: Time) -> UnixMs {
    UnixMs((START.0 + at) / 1000)
}
