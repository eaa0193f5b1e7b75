//! The course of a storm, from one time at which the deployment is whole to the next.

use rand::{random_bool, random_range};

use super::in_force::InForce;
use super::stage::{Mode, Stage};
use crate::client::pause;
use crate::deployment::{Deployment, Repair, Topology, Waiting};
use crate::fault::{Fault, Target};
use crate::history::{MS, Span, Storm, now};

/// Under overlapping faults, there may be no failover to wait for.
const FAILOVER_MS: i64 = 3000;

pub fn play(stage: &mut Stage, faults: &[Fault]) -> Storm {
    if faults.contains(&Fault::MoveSlot) {
        pause(stage.failover_due_until - now());
        stage.deployment.wait_until_whole(&mut Vec::new());
    }
    let start = now();
    let mut it = InForce::new(stage);
    let (first_primary, mut failed_over) = (it.group[0], false);
    for (index, &fault) in faults.iter().enumerate() {
        let primary = it.primary();
        if !is_covered(&it, fault) || !strike_or_make_room(&mut it, fault) {
            continue;
        }
        let is_last = index + 1 == faults.len();
        if fault.deposes_the_primary() && it.group.len() > 1 && (is_last || random_bool(0.5)) {
            pass(&mut it, FAILOVER_MS, |it| {
                it.primary().is_some_and(|now| Some(now) != primary)
            });
        }
        pass(&mut it, random_range(100..1200), |_| false);
        failed_over |= it.primary().is_some_and(|now| now != first_primary);
        // With more faults than these, few locks are granted.
        while it.count() > random_range(1..=2) {
            it.mend_one();
        }
    }
    while it.count() > 0 {
        pass(&mut it, random_range(0..800), |_| false);
        it.mend_one();
    }
    bring_back_empty_node(&mut it);
    it.stage.deployment.wait_until_whole(&mut it.repairs);
    // Locks may go with unsynced entries, or when a group is founded anew. Grants then pause.
    let may_lose_locks = |fault: &Fault| {
        fault.cuts_power() || (fault.loses_a_disk() && it.stage.mode == Mode::Refounding)
    };
    Storm {
        span: Span::new(start, now()),
        may_lose_locks: faults.iter().any(may_lose_locks),
        faults: it.struck,
        failed_over,
        repairs: it.repairs,
    }
}

/// A Cluster's pair cannot afford a disk until it has replaced a witness that lost its own.
fn is_covered(it: &InForce, fault: Fault) -> bool {
    let is_frail = || {
        let status = it.stage.deployment.status(it.group[0]);
        status.is_none_or(|it| it.is("lock_failures_tolerated", "0"))
    };
    !(fault.loses_a_disk() && it.stage.topology == Topology::Cluster(1) && is_frail())
}

/// Undoes earlier faults until this one is possible, and tells whether it struck.
fn strike_or_make_room(it: &mut InForce, fault: Fault) -> bool {
    while !it.strike(fault) {
        if it.count() == 0 {
            return false;
        }
        it.mend_one();
    }
    true
}

/// Lets up to `ms` go by, in which links go on flapping.
fn pass(it: &mut InForce, ms: i64, done: impl Fn(&InForce) -> bool) {
    let end = now() + ms * MS;
    while now() < end && !done(it) {
        pause(50 * MS);
        it.flap();
    }
}

/// It returns as a new replica of a primary that has recovered, so it never founds a group.
fn bring_back_empty_node(it: &mut InForce) {
    let Some(mut struck) = it.gone.clone() else {
        return;
    };
    let node = struck.nodes[0];
    let others = Vec::from_iter(it.group.iter().copied().filter(|&it| it != node));
    let (deployment, repairs) = (&mut it.stage.deployment, &mut it.repairs);
    // Only the replica of such a pair votes, so its primary refuses until an operator acts.
    if it.stage.topology == Topology::Sentinel(1)
        && struck.fault == Fault::LoseDisk(Target::Replica)
    {
        let waiting = Waiting {
            deployment,
            repairs,
            gone: Some(node),
        };
        waiting.until("the primary has been forced", |deployment| {
            deployment
                .ask(others[0], "LOCK.RECOVER FORCE")
                .filter(|reply| *reply == 1)
        });
        repairs.push(Repair::Forced);
    }
    let grants = |deployment: &Deployment, node| {
        (deployment.status(node)).is_some_and(|it| it.is("lock_can_grant", "1"))
    };
    let waiting = Waiting {
        deployment,
        repairs,
        gone: Some(node),
    };
    let primary = waiting.until("the other nodes grant", |deployment| {
        deployment
            .primary_among(&others)
            .filter(|&node| grants(deployment, node))
    });
    it.revive_hung_nodes();
    it.stage.deployment.readmit(node, primary);
    struck.span.end = now();
    it.struck.push(struck);
}
