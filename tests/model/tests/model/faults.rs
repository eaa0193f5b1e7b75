//! What can go wrong, and drawing it from the seed.

use holdfast_core::group::Presence;
use rand::prelude::*;

use crate::plan::Kind;
use crate::server::Data;
use crate::support::disk::Disk;
use crate::world::{Event, MS, Time, World};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Start(usize),
    Kill(usize),
    /// A replica first leaves.
    Stop(usize),
    /// With how likely each sector is to lose all that was not synced.
    LosePower(usize, f64),
    LoseDisk(usize),
    FillDisk(usize, bool),
    /// Until the server is restarted.
    FailSyncs(usize),
    Freeze(usize, Time),
    /// Messages from the first to the second are lost or held up.
    Cut(usize, usize, Time),
    Promote(usize),
    Attach(usize, usize),
    Reload(usize),
    StepClock(usize, i64),
    SetPriority(usize, bool),
    /// For good, unless it is added again with a blank disk.
    Remove(usize),
    Add(usize),
    /// `LOCK.FORGET` of every member that this primary misses.
    Forget(usize),
}

impl World {
    pub fn inject(&mut self, fault: Fault) {
        self.log(|| format!("== {fault:?}"));
        match fault {
            Fault::Start(at) => self.start(at),
            Fault::Kill(at) => self.kill(at),
            Fault::Stop(at) if self.is_awake(at) => match self.servers[at].primary {
                Some(_) => self.leave(at, true),
                None => self.close(at),
            },
            Fault::LosePower(at, loss) if self.may_reboot() => {
                self.note_reboot(at);
                self.kill(at);
                let (server, rng) = (&mut self.servers[at], &mut self.rng);
                server.booted_at = self.now;
                server
                    .disk
                    .lose_power(|versions| match rng.random_bool(loss) {
                        true => 0,
                        false => rng.random_range(0..versions + 2).min(versions - 1),
                    });
                let mut files = self.servers[at].history.0.borrow_mut();
                files.values_mut().rev().take(1).for_each(Vec::clear);
                drop(files);
                self.count("power losses");
            }
            Fault::LoseDisk(at) if self.may_lose_disk(at) => self.lose_disk(at),
            Fault::FillDisk(at, is_full) => {
                self.servers[at].disk.edit(|it| it.is_full = is_full);
            }
            Fault::FailSyncs(at) if self.is_up(at) => {
                self.servers[at].disk.edit(|it| it.fails_syncs = true);
            }
            Fault::Freeze(at, time) => self.servers[at].frozen_until = self.now + time,
            Fault::Cut(from, to, time) => _ = self.cuts.insert((from, to), self.now + time),
            Fault::Promote(at) if self.servers[at].may_join => self.set_primary(at, None),
            Fault::Attach(at, primary) if at != primary => self.set_primary(at, Some(primary)),
            Fault::Reload(at) if self.serves(at) => self.reload(at),
            Fault::StepClock(at, millis) if self.may_step_clocks() => {
                self.servers[at].skew += millis * MS as i64;
                self.count("clock steps");
            }
            Fault::SetPriority(at, may_join) => {
                self.servers[at].may_join = may_join;
                if self.is_up(at) {
                    self.process(at).host.node.facts().may_join = may_join;
                }
            }
            Fault::Remove(at) if !self.servers[at].is_removed && self.may_lose_disk(at) => {
                self.servers[at].is_removed = true;
                self.inject(Fault::LoseDisk(at));
            }
            Fault::Add(at) => {
                self.servers[at].is_removed = false;
                self.start(at);
            }
            Fault::Forget(at) if self.serves(at) => {
                for member in self.status(at).members {
                    let host = &mut self.process(at).host;
                    if member.presence != Presence::Present
                        && host.node.forget(member.id, host.monotonic).is_ok()
                    {
                        self.count("members forgotten");
                    }
                }
                self.poll(at);
            }
            _ => self.log(|| "   is not possible now".into()),
        }
    }

    pub fn lose_disk(&mut self, at: usize) {
        self.note_lost_disk(at);
        self.kill(at);
        (self.servers[at].disk, self.servers[at].saved) = (Disk::blank(), Data::default());
        self.servers[at].history = Default::default();
        (self.assumptions.blank).extend((at < self.plan.servers).then_some(at));
    }

    /// Cuts every link between these servers and the others.
    pub fn isolate(&mut self, side: &[usize], time: Time) {
        for other in (0..self.servers.len()).filter(|it| !side.contains(it)) {
            for &at in side {
                self.inject(Fault::Cut(at, other, time));
                self.inject(Fault::Cut(other, at, time));
            }
        }
    }

    pub fn inject_random_faults(&mut self) {
        self.let_clients_loose();
        for _ in 0..self.plan.faults {
            self.wait_for_a_moment();
            for _ in 0..self.pick(&[1, 1, 2, 3]) {
                if let Some(&kind) = self.plan.kinds.choose(&mut self.rng) {
                    self.inject_one_of(kind);
                }
            }
        }
        self.run(1_000);
    }

    /// Half of the faults come just as some node has promised, begun to lead or changed its list.
    fn wait_for_a_moment(&mut self) {
        if self.rng.random() {
            let at = self.rng.random_range(0..self.plan.servers);
            let stage = |world: &mut Self| {
                let status = world.is_up(at).then(|| world.status(at))?;
                Some((
                    status.epoch,
                    status.is_leading,
                    status.is_member,
                    status.members.len(),
                ))
            };
            let before = stage(self);
            self.run_until(1_500 * MS, |world| stage(world) != before);
        } else {
            let pause = self.within(&[5, 50, 500, 2_000, 2_000]);
            self.run_until(pause, |_| false);
        }
    }

    fn soon(&mut self, choices: &[u64], fault: Fault) {
        let after = self.within(choices);
        self.schedule(after, Event::Fault(fault));
    }

    fn inject_one_of(&mut self, kind: Kind) {
        const OUTAGES: &[u64] = &[10, 300, 2_000, 2_000, 12_000];
        let (own, all) = (self.plan.servers, self.servers.len());
        let [at, other] = [(); 2].map(|()| self.rng.random_range(0..own));
        let primary = (0..own).filter(|&it| self.servers[it].primary.is_none());
        let primary = primary.choose(&mut self.rng).unwrap_or(at);
        let any = self.rng.random_range(0..all);
        let victims = match self.rng.random_range(0..6) {
            0 => Vec::from_iter(0..all),
            1 => vec![primary, any],
            2 => vec![primary],
            _ => vec![any],
        };
        let (time, choice) = (self.within(OUTAGES), self.rng.random_range(0..4));
        match kind {
            Kind::Kill | Kind::Stop | Kind::PowerLoss => {
                for victim in victims {
                    let loss = self.pick(&[0.0, 0.1, 1.0, 1.0]);
                    self.inject(match kind {
                        Kind::Kill => Fault::Kill(victim),
                        Kind::Stop => Fault::Stop(victim),
                        _ => Fault::LosePower(victim, loss),
                    });
                    self.soon(&OUTAGES[..4], Fault::Start(victim));
                    self.soon(&[40_000], Fault::Start(victim));
                }
            }
            Kind::LostDisk if self.plan.lost_disks == 0 => {}
            Kind::LostDisk => {
                self.plan.lost_disks -= 1;
                self.inject(Fault::LoseDisk(any));
                self.soon(OUTAGES, Fault::Start(any));
            }
            Kind::BadDisk if choice == 0 => {
                self.inject(Fault::FailSyncs(any));
                self.schedule(time, Event::Fault(Fault::Kill(any)));
                self.schedule(time, Event::Fault(Fault::Start(any)));
            }
            Kind::BadDisk => {
                self.inject(Fault::FillDisk(any, true));
                self.schedule(time, Event::Fault(Fault::FillDisk(any, false)));
                self.schedule(time, Event::Fault(Fault::Start(any)));
            }
            // Long enough for a member that has left to be dropped.
            Kind::Freeze if choice == 0 && self.rng.random_bool(0.1) => {
                (0..all).for_each(|at| self.inject(Fault::Freeze(at, 301_000 * MS)));
                self.stop_clients();
                self.run(301_000);
                self.let_clients_loose();
            }
            Kind::Freeze => self.inject(Fault::Freeze(any, time)),
            Kind::Partition if choice == 0 => self.inject(Fault::Cut(at, any, time)),
            Kind::Partition => self.isolate(&victims, time),
            // The others turn to a new primary, or to an old one, while some are cut off.
            Kind::Failover if choice < 2 => {
                let side = Vec::from_iter([primary, other].into_iter().filter(|&it| it != at));
                let side = &side[..side.len().min(choice + 1)];
                self.cuts.clear();
                self.lose_messages();
                self.isolate(side, 5_000 * MS);
                self.inject(Fault::Promote(at));
                for other in (0..own).filter(|it| !side.contains(it)) {
                    self.inject(Fault::Attach(other, at));
                }
            }
            Kind::Failover => {
                self.inject(Fault::Promote(at));
                for other in 0..own {
                    self.soon(&[5, 100, 1_000, 4_000], Fault::Attach(other, at));
                }
            }
            Kind::AnyRole if choice < 2 => self.inject(Fault::Promote(at)),
            Kind::AnyRole if choice == 2 => self.inject(Fault::Attach(at, primary)),
            Kind::AnyRole => self.inject(Fault::Attach(at, other)),
            Kind::Reload => self.inject(Fault::Reload(primary)),
            Kind::Clock => {
                let millis = self.pick(&[-3_600_000, -5_000, -200, 200, 5_000, 3_600_000]);
                self.inject(Fault::StepClock(
                    if choice < 2 { primary } else { at },
                    millis,
                ));
            }
            Kind::Members if self.servers[at].is_removed => {
                self.inject(Fault::Attach(at, primary));
                self.inject(Fault::Add(at));
            }
            Kind::Members if choice == 0 && at != primary => {
                self.inject(Fault::Stop(at));
                self.soon(&[3_000], Fault::Remove(at));
            }
            Kind::Members if choice == 1 && at != primary => {
                self.inject(Fault::SetPriority(at, false));
                self.soon(OUTAGES, Fault::SetPriority(at, true));
            }
            Kind::Members => self.inject(Fault::Forget(primary)),
        }
    }
}
