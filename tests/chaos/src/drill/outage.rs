//! The faults of the table in docs/setups.md, on the set-ups' own files.

use holdfast_testkit::{Server, Setup, wait_until};

use super::rig::{Drilled, Rig};
use crate::client::Workload;
use crate::stage::Programs;

/// It is given the primary and then its replicas.
type Fault = (&'static str, fn(&mut Rig, &[usize]));

const RESTART: Fault = ("The primary crashes and restarts at once", |rig, group| {
    rig.deployed.nodes[group[0]].restart();
});

const REPLICA_DIES: Fault = ("A replica dies", |rig, group| {
    rig.deployed.nodes[group[1]].kill();
    rig.await_grants();
    rig.deployed.nodes[group[1]].restart();
});

const PRIMARY_DIES: Fault = ("The primary dies", |rig, group| {
    rig.deployed.nodes[group[0]].kill();
    await_failover(rig, group);
    rig.deployed.nodes[group[0]].restart();
});

const PRIMARY_HANGS: Fault = ("The primary hangs", |rig, group| {
    rig.deployed.nodes[group[0]].pause();
    await_failover(rig, group);
    rig.deployed.nodes[group[0]].resume();
});

pub fn run(programs: &Programs, setup: Setup) -> Drilled {
    let faults: &[Fault] = match setup {
        Setup::Single => &[RESTART],
        _ => &[REPLICA_DIES, PRIMARY_DIES, PRIMARY_HANGS, RESTART],
    };
    let deploy = || setup.start(&Server::builder().binary(&programs.server));
    Rig::run(programs, Workload::Light, deploy, |rig| {
        for (name, strike) in faults {
            rig.step(name, Workload::Light.tags(), |rig, group| {
                strike(rig, &group);
                0
            });
        }
    })
}

fn await_failover(rig: &mut Rig, group: &[usize]) {
    let is_primary = |&node: &usize| {
        let role = rig.deployed.nodes[node].connect().try_call("ROLE");
        role.is_ok_and(|role| role.items()[0] == "master")
    };
    wait_until("a replica is promoted", || {
        group[1..].iter().any(is_primary)
    });
    rig.await_grants();
}
