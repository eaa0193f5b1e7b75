//! Once the faults stop, grants must resume by themselves, unless the design says that they do not.

use std::collections::BTreeSet;

use holdfast_core::group::{Presence, Shut, Status};
use holdfast_core::{CannotGrant, Clocks};

use rand::prelude::*;

use crate::faults::Fault;
use crate::judge::Judge;
use crate::plan::{Kind, Setup};
use crate::server::name_of;
use crate::world::World;

/// Enough to replace a witness, or to found a group of a fixed size twice.
const PATIENCE_MS: u64 = 15_000;

#[derive(Default)]
pub struct Losses {
    servers: BTreeSet<usize>,
    /// The group had said that it could not bear one of them.
    were_too_many: bool,
}

impl World {
    /// Of the only primary, if all that run are its members and know it.
    pub fn settled_status(&mut self) -> Option<Status> {
        let own = (0..self.plan.servers).filter(|&at| !self.servers[at].is_removed);
        let (primaries, replicas): (Vec<_>, Vec<_>) =
            own.partition(|&at| self.servers[at].primary.is_none());
        let (&[primary], true) = (&primaries[..], replicas.iter().all(|&at| self.is_up(at))) else {
            return None;
        };
        let status = self.is_up(primary).then(|| self.status(primary))?;
        let is_in = |at| {
            let own = self.status(at);
            let mut members = status.members.iter();
            members.any(|it| it.id == own.node && it.presence == Presence::Present)
                && own.epoch == status.epoch
                && own.is_following
        };
        (status.is_settled && replicas.into_iter().all(is_in)).then_some(status)
    }

    pub fn settle(&mut self) -> bool {
        (0..PATIENCE_MS / 100).any(|_| {
            self.run(100);
            self.settled_status().is_some()
        })
    }

    pub fn note_lost_disk(&mut self, at: usize) {
        let is_borne = self.losses.servers.is_empty()
            && !self.plan.kinds.contains(&Kind::Members)
            && (self.settled_status()).is_some_and(|it| it.failures_tolerated > 0);
        self.losses.were_too_many |= !is_borne;
        self.losses.servers.insert(at);
    }

    pub fn heal(&mut self) {
        self.log(|| "== The faults are over".into());
        self.cancel_faults();
        self.cuts.clear();
        (self.plan.faults, self.plan.network_ms, self.plan.disk_ms) = (0, 1, 2);
        // A server that is stopping gets that done.
        self.servers.iter_mut().for_each(|it| it.frozen_until = 0);
        self.run(if self.is_any_stopping() { 4_100 } else { 0 });
        let primary = self.rng.random_range(0..self.plan.servers);
        for at in 0..self.servers.len() {
            if self.servers[at]
                .disk
                .inodes()
                .iter()
                .any(|it| it.fails_syncs)
            {
                self.kill(at);
            }
            self.inject(Fault::FillDisk(at, false));
            self.inject(Fault::SetPriority(at, true));
            if at < self.plan.servers {
                self.set_primary(at, (at != primary).then_some(primary));
            }
            let is_needed =
                at == primary || matches!(self.plan.setup, Setup::Counted | Setup::FixedSize);
            self.servers[at].is_removed &= !is_needed;
            self.start(at);
        }
        if self.grants_in_time(primary) {
            assert!(
                self.settle(),
                "it never settles: {:#?}",
                self.status(primary)
            );
            self.judge_history(primary);
            self.count("groups that resumed");
        } else {
            self.judge_refusal(primary);
            self.force(primary);
        }
    }

    fn grants_in_time(&mut self, primary: usize) -> bool {
        if self.grants_within(primary, PATIENCE_MS) {
            return true;
        }
        let Some(CannotGrant::Grace(left)) = self.refusal(primary) else {
            return false;
        };
        assert!(left <= self.plan.max_lease(), "a grace period of {left}");
        self.stop_clients();
        self.grants_within(primary, left.0 + 1_000)
    }

    fn refusal(&mut self, primary: usize) -> Option<CannotGrant> {
        let process = self.process(primary);
        process.engine.turn(&mut process.host).can_grant().err()
    }

    fn judge_refusal(&mut self, primary: usize) {
        let refusal = self.refusal(primary);
        let others = (0..self.plan.servers).filter(|&at| at != primary && self.is_up(at));
        let has_old_member = Vec::from_iter(others)
            .into_iter()
            .any(|at| self.is_old_member(at, primary));
        let is_by_design = match &refusal {
            _ if self.plan.setup == Setup::FixedSize => false,
            _ if self.is_sheltered(primary) => !has_old_member,
            Some(CannotGrant::NoQuorum(Shut::UnknownGroup)) => !has_old_member,
            Some(CannotGrant::NoQuorum(Shut::TooFew(missing))) => {
                let is_lost = |member: &str| {
                    let mut lost = self.losses.servers.iter();
                    lost.any(|&at| member.starts_with(name_of(at).as_str()))
                };
                self.losses.were_too_many && missing.split(", ").all(is_lost)
            }
            _ => false,
        };
        assert!(
            is_by_design,
            "s{primary} is stuck: {refusal:?}, {:#?}",
            self.status(primary)
        );
        self.count("groups that refused");
    }

    /// The cure that the refusal names must work. It promises nothing to earlier holders.
    fn force(&mut self, primary: usize) {
        self.stop_clients();
        (self.judge, self.assumptions.blank) = (Judge::default(), BTreeSet::new());
        let host = &mut self.process(primary).host;
        let (wall, monotonic) = (host.wall, host.monotonic);
        host.node.force(Clocks { wall, monotonic });
        self.poll(primary);
        assert!(
            self.grants_in_time(primary) && self.settle(),
            "FORCE is no cure: {:#?}",
            self.status(primary)
        );
    }
}
