//! Faults in a given order, for the corners that random runs seldom reach. None may break a promise.
//! Whether a step succeeds is not checked, since with every rule in place many are refused.

use holdfast_core::Token;
use rand::prelude::*;

use crate::clients::Command;
use crate::faults::Fault::{self, *};
use crate::plan::{Plan, Setup, Setup::*};
use crate::server::Data;
use crate::world::{Event, MS, World};

const FOR_EVER: u64 = 3_600_000 * MS;
const HOLDER: usize = 0;
const RIVAL: usize = 1;

impl World {
    fn formed(setup: Setup, servers: usize, seed: u64) -> Self {
        Self::formed_by(servers, Plan::calm(setup, servers), seed)
    }

    fn formed_by(founders: usize, plan: Plan, seed: u64) -> Self {
        let mut world = Self::new(Plan { founders, ..plan }, seed);
        assert!(world.settle());
        world
    }

    /// Ends every other partition, and loses whatever is on its way.
    fn partition(&mut self, side: &[usize]) {
        self.cuts.clear();
        self.lose_messages();
        self.isolate(side, FOR_EVER);
    }

    fn fail_over(&mut self, primary: usize, replicas: &[usize]) {
        self.inject(Promote(primary));
        for &replica in replicas {
            self.inject(Attach(replica, primary));
        }
    }

    /// The client asks for `x` until it has it, or has tried for longer than any pause.
    fn take(&mut self, client: usize, server: usize) {
        let (lease, wait) = (self.plan.max_lease().0, 0);
        let end = self.now + 12_000 * MS;
        while !self.ask(client, server, b'x', Command::Acquire { lease, wait }) && self.now < end {
            self.run(50);
        }
    }

    fn release(&mut self, client: usize, server: usize) {
        assert!(self.ask(client, server, b'x', Command::Release));
    }

    /// Later leases are then within the bound, and so are not synced at once.
    fn widen_bound(&mut self, server: usize) {
        let (lease, wait) = (self.plan.max_lease().0, 0);
        self.ask(2, server, b'y', Command::Acquire { lease, wait });
        self.run(20);
    }

    fn wait_for_members(&mut self, server: usize, count: usize) {
        self.run_until(5_000 * MS, |it| it.status(server).members.len() == count);
    }

    fn wait_until_leading(&mut self, server: usize) {
        self.run_until(5_000 * MS, |it| it.status(server).is_leading);
    }
}

fn with_long_leases(setup: Setup, servers: usize) -> Plan {
    let leases = &[70_000];
    Plan {
        leases,
        ..Plan::calm(setup, servers)
    }
}

pub fn a_primary_is_cut_off(seed: u64) {
    let mut world = World::formed_by(2, with_long_leases(Stock, 2), seed);
    world.partition(&[0]);
    world.take(HOLDER, 0);
    world.inject(Promote(1));
    world.take(RIVAL, 1);
}

pub fn a_holder_renews_at_a_deposed_primary(seed: u64) {
    let mut world = World::formed(Stock, 3, seed);
    world.partition(&[0]);
    world.fail_over(1, &[2]);
    world.take(HOLDER, 1);
    world.ask(HOLDER, 0, b'x', Command::Renew { lease: 4_000 });
}

pub fn a_replica_returns_to_its_old_primary(seed: u64) {
    let mut world = World::formed(Stock, 3, seed);
    world.partition(&[0]);
    world.fail_over(1, &[2]);
    world.take(HOLDER, 1);
    world.partition(&[1]);
    world.inject(Attach(2, 0));
    world.take(RIVAL, 0);
}

pub fn a_replica_loses_power_just_after_it_promised(seed: u64) {
    let mut world = World::formed(Stock, 3, seed);
    world.partition(&[0]);
    world.fail_over(1, &[2]);
    world.wait_until_leading(1);
    world.inject(LosePower(2, 1.0));
    world.partition(&[1]);
    world.inject(Attach(2, 0));
    world.inject(Start(2));
    world.take(HOLDER, 0);
    world.partition(&[0]);
    world.inject(Attach(2, 1));
    world.take(RIVAL, 1);
}

pub fn a_replica_that_lags_is_promoted(seed: u64) {
    let mut world = World::formed(Stock, 3, seed);
    world.partition(&[2]);
    world.take(HOLDER, 0);
    world.inject(Promote(2));
    world.run(100);
    world.partition(&[0]);
    world.inject(Attach(1, 2));
    world.take(RIVAL, 2);
}

pub fn power_is_lost_after_a_rare_long_lease(seed: u64) {
    let mut world = World::formed_by(1, with_long_leases(Stock, 1), seed);
    world.take(HOLDER, 0);
    world.inject(LosePower(0, 1.0));
    world.inject(Start(0));
    world.take(RIVAL, 0);
}

pub fn power_is_lost_and_the_next_start_is_killed(seed: u64) {
    let mut world = World::formed(Stock, 1, seed);
    // The clock then cannot make up for lost tokens.
    let process = world.process(0);
    (process.engine.turn(&mut process.host)).raise_floor(Token::MAX_FLOOR);
    world.widen_bound(0);
    world.take(HOLDER, 0);
    for fault in [LosePower(0, 1.0), Start(0), Kill(0), Start(0)] {
        world.inject(fault);
    }
    world.take(RIVAL, 0);
}

/// The holder's old grant is still in the journal, or in the saved data.
fn a_released_grant_returns(seed: u64, fault: impl FnOnce(&mut World)) {
    let mut world = World::formed(Stock, 1, seed);
    world.take(HOLDER, 0);
    world.servers[0].saved = world.process(0).data();
    world.run(1_100);
    world.release(HOLDER, 0);
    world.take(RIVAL, 0);
    world.release(RIVAL, 0);
    fault(&mut world);
    world.take(HOLDER, 0);
}

pub fn power_is_lost_after_a_release(seed: u64) {
    a_released_grant_returns(seed, |world| {
        world.inject(LosePower(0, 1.0));
        world.inject(Start(0));
    });
}

pub fn an_old_backup_is_loaded(seed: u64) {
    a_released_grant_returns(seed, |world| world.inject(Reload(0)));
}

pub fn power_is_lost_during_each_start(seed: u64) {
    let mut world = World::formed(Stock, 1, seed);
    for _ in 0..150 {
        world.inject(LosePower(0, 1.0));
        world.inject(Start(0));
        let millis = world.rng.random_range(0..15);
        world.run(millis);
    }
}

pub fn power_is_lost_while_the_aof_is_not_synced(seed: u64) {
    let mut world = World::formed(Stock, 1, seed);
    for syncs_aof in [true, false] {
        world.plan.syncs_aof = syncs_aof;
        world.run(300);
    }
    world.take(HOLDER, 0);
    world.inject(LosePower(0, 1.0));
    (world.servers[0].saved, world.plan.syncs_aof) = (Data::default(), true);
    world.inject(Start(0));
    world.take(RIVAL, 0);
}

pub fn the_clock_steps_forward(seed: u64) {
    let mut world = World::formed(Stock, 1, seed);
    world.take(HOLDER, 0);
    world.inject(StepClock(0, 60_000));
    world.take(RIVAL, 0);
}

pub fn a_primary_loses_its_replica_and_then_its_witness(seed: u64) {
    let mut world = World::formed_by(2, with_long_leases(Cluster, 2), seed);
    world.partition(&[1]);
    world.run(600);
    world.partition(&[0]);
    world.take(HOLDER, 0);
    world.inject(Promote(1));
    world.take(RIVAL, 1);
}

pub fn a_replica_returns_and_is_cut_off_before_it_has_caught_up(seed: u64) {
    let mut world = World::formed(Cluster, 2, seed);
    world.inject(Kill(1));
    world.wait_for_members(0, 1);
    world.take(HOLDER, 0);
    world.inject(Start(1));
    world.run_until(1_000 * MS, |it| it.status(0).followers == 1);
    world.partition(&[1]);
    world.run(500);
    world.partition(&[0]);
    world.inject(Promote(1));
    world.take(RIVAL, 1);
}

pub fn only_the_old_primary_knows_that_a_change_of_list_is_finished(seed: u64) {
    let mut world = World::formed_by(2, with_long_leases(Stock, 3), seed);
    world.inject(Add(2));
    world.wait_for_members(0, 3);
    world.partition(&[0]);
    world.fail_over(1, &[2]);
    world.wait_until_leading(1);
    world.partition(&[1]);
    world.take(HOLDER, 1);
    world.inject(Attach(2, 0));
    world.take(RIVAL, 0);
}

pub fn a_replica_loses_power_just_after_it_was_dropped(seed: u64) {
    let mut world = World::formed_by(2, with_long_leases(Stock, 2), seed);
    // It has then synced the list that it is in.
    world.run(1_500);
    world.inject(SetPriority(1, false));
    world.wait_for_members(0, 1);
    world.inject(LosePower(1, 1.0));
    world.partition(&[1]);
    world.take(HOLDER, 0);
    for fault in [SetPriority(1, true), Promote(1), Start(1)] {
        world.inject(fault);
    }
    world.take(RIVAL, 1);
}

pub fn a_replica_loses_power_early_in_an_epoch(seed: u64) {
    let mut world = World::formed(Stock, 3, seed);
    world.partition(&[2]);
    world.inject(Reload(0));
    world.run(100);
    world.widen_bound(0);
    world.take(HOLDER, 0);
    world.inject(LosePower(1, 1.0));
    world.inject(Start(1));
    let millis = world.rng.random_range(0..15);
    world.run(millis);
    world.partition(&[0]);
    world.run(50);
    world.fail_over(1, &[2]);
    world.take(RIVAL, 1);
}

pub fn a_new_replica_is_promoted_before_it_has_joined(seed: u64) {
    let mut world = World::formed_by(1, Plan::calm(Stock, 2), seed);
    world.inject(Add(1));
    world.sync_from(1, 0);
    world.partition(&[0]);
    world.take(HOLDER, 0);
    world.inject(Promote(1));
    world.take(RIVAL, 1);
}

pub fn a_primary_returns_without_its_disk(seed: u64) {
    let mut world = World::formed(Stock, 3, seed);
    world.take(HOLDER, 0);
    world.inject(LoseDisk(0));
    world.run(10);
    world.inject(Start(0));
    // Its replicas may reach it while it is still founding, and be gone once it has.
    world.run_until(1_000 * MS, |it| it.status(0).followers > 0);
    world.inject(Kill(1));
    world.inject(Kill(2));
    world.take(RIVAL, 0);
}

pub fn a_primary_returns_without_its_disk_and_is_cut_off(seed: u64) {
    let mut world = World::formed(Counted, 3, seed);
    world.take(HOLDER, 0);
    world.inject(LoseDisk(0));
    world.partition(&[0]);
    world.inject(Start(0));
    world.take(RIVAL, 0);
}

pub fn two_nodes_return_without_their_disks_just_before_the_third(seed: u64) {
    let mut world = World::formed(Counted, 3, seed);
    world.take(HOLDER, 0);
    (0..2).for_each(|at| world.lose_disk(at));
    world.inject(Kill(2));
    (0..2).for_each(|at| world.inject(Start(at)));
    world.schedule(300 * MS, Event::Fault(Start(2)));
    world.take(RIVAL, 0);
}

pub fn a_lone_primary_copies_a_deposed_one_and_is_promoted_again(seed: u64) {
    let mut world = World::formed(Stock, 2, seed);
    world.partition(&[0]);
    world.inject(Promote(1));
    world.take(HOLDER, 1);
    let (lease, wait) = (4_000, 0);
    world.send_request(RIVAL, 0, b'x', Command::Acquire { lease, wait });
    world.partition(&[]);
    world.inject(Attach(1, 0));
    world.sync_from(1, 0);
    let millis = world.rng.random_range(0..15);
    world.run(millis);
    world.partition(&[0]);
    world.inject(Promote(1));
    world.stop_clients();
    world.take(RIVAL, 1);
}

/// The replica has gone on alone, which only the witness can tell its old primary.
fn the_witness_forgets(seed: u64, fault: fn(usize) -> Fault) {
    let mut world = World::formed(Cluster, 2, seed);
    world.inject(Kill(0));
    world.plan.disk_ms = 100;
    world.inject(Promote(1));
    world.wait_for_members(1, 1);
    world.partition(&[1]);
    for witness in [2, 3] {
        world.inject(fault(witness));
        world.inject(Start(witness));
    }
    world.take(HOLDER, 1);
    world.inject(Start(0));
    world.take(RIVAL, 0);
}

pub fn the_witness_loses_power(seed: u64) {
    the_witness_forgets(seed, |at| LosePower(at, 1.0));
}

pub fn the_witness_loses_its_disk(seed: u64) {
    the_witness_forgets(seed, LoseDisk);
}

pub fn two_of_five_nodes_are_cut_off_as_two_more_arrive(seed: u64) {
    let mut world = World::formed_by(3, Plan::calm(FixedSize, 5), seed);
    world.partition(&[0, 1]);
    world.fail_over(2, &[3, 4]);
    world.inject(Add(3));
    world.inject(Add(4));
    world.take(HOLDER, 2);
    world.take(RIVAL, 0);
}

/// Servers 1 and 2 then found a new group.
fn two_of_three_nodes_start_anew(world: &mut World) {
    world.partition(&[0]);
    world.inject(LoseDisk(2));
    world.fail_over(2, &[1]);
    world.inject(Start(2));
}

pub fn a_new_group_is_founded_during_a_lease(seed: u64) {
    let mut world = World::formed(FixedSize, 3, seed);
    world.partition(&[1]);
    world.take(HOLDER, 0);
    two_of_three_nodes_start_anew(&mut world);
    world.take(RIVAL, 2);
}

pub fn a_node_returns_from_a_new_group_to_a_primary_that_was_frozen(seed: u64) {
    let mut world = World::formed(FixedSize, 3, seed);
    world.inject(Freeze(0, FOR_EVER));
    two_of_three_nodes_start_anew(&mut world);
    world.take(HOLDER, 2);
    world.partition(&[2]);
    world.inject(Freeze(0, 0));
    world.inject(Attach(1, 0));
    world.take(RIVAL, 0);
}
