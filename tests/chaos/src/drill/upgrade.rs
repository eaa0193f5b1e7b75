//! Takes a set-up between the newest release and this build, by the manual.

use std::fs;
use std::path::{Path, PathBuf};

use holdfast_testkit::{Connection, NEWEST_RELEASE, Server, Setup, module_path, released_module};
use tempfile::TempDir;

use super::manual;
use super::rig::{Drilled, Rig};
use crate::client::{LONGEST_LEASE_MS, TAGS, Workload};
use crate::history::MS;
use crate::stage::Programs;

const UPGRADE: &str = "Upgrade";
const TURN_ON: &str = "Turn majority mode on";
const TURN_OFF: &str = "Turn majority mode off";
const ROLL_BACK: &str = "Roll back";

#[derive(Clone, Copy, Debug)]
pub enum Route {
    /// With a grace period, into majority mode.
    IntoMajorityMode,
    /// With no grace period, which could hide a slow handover, into majority mode and back.
    ForwardAndBack,
    /// An upgrade of a group that is in majority mode.
    InMajorityMode,
}

/// Each tag is in a group of its own in a Cluster. Only the first `most_groups` are taken along the route.
pub fn run(programs: &Programs, setup: Setup, route: Route, most_groups: usize) -> Drilled {
    let times = format!(
        "lock.max-lease-ms {LONGEST_LEASE_MS}\nlock.grace-ms {}",
        LONGEST_LEASE_MS + 1000
    );
    let (settings, steps): (_, &[_]) = match route {
        Route::IntoMajorityMode => (times, &[UPGRADE, TURN_ON]),
        Route::ForwardAndBack => (String::new(), &[UPGRADE, TURN_ON, ROLL_BACK, TURN_OFF]),
        Route::InMajorityMode => (times + "\nlock.quorum-nodes 3", &[UPGRADE]),
    };
    let release = released_module(NEWEST_RELEASE);
    let package = Package::with(&release);
    let node = Server::builder().binary(&programs.server);
    let node = node.module(package.module()).without_lock_settings();
    let groups = TAGS.chunks(if setup == Setup::Cluster {
        1
    } else {
        TAGS.len()
    });
    let deploy = || setup.start(&node.config(settings));
    Rig::run(programs, Workload::Probed, deploy, |rig| {
        for &step in steps {
            match step {
                UPGRADE => package.install(module_path()),
                ROLL_BACK => package.install(&release),
                _ => {}
            }
            for tags in groups.clone().take(most_groups) {
                take(rig, step, tags);
            }
        }
    })
}

fn take(rig: &mut Rig, step: &'static str, tags: &[&'static str]) {
    rig.step(step, tags, |rig, group| {
        let versions = |rig: &Rig| {
            let nodes = group.iter().map(|&it| rig.deployed.nodes[it].connect());
            Vec::from_iter(nodes.map(module_version))
        };
        let old_versions = versions(rig);
        // A rollback takes the steps of an upgrade, with the older package.
        let section = if step == ROLL_BACK { UPGRADE } else { step };
        manual::follow(section, &mut rig.deployed, &group, &mut rig.transcript);
        let mut nodes = Vec::from_iter(group.iter().map(|&it| rig.deployed.nodes[it].connect()));
        let modes = Vec::from_iter(nodes.iter_mut().map(|it| it.info_int("lock_quorum_nodes")));
        let all_are = |mode| modes.iter().all(|&it| it == mode);
        if matches!(step, TURN_ON | TURN_OFF) {
            let wanted = if step == TURN_ON { 3 } else { 0 };
            assert!(all_are(wanted), "after {step:?}, the modes are {modes:?}");
            return 0;
        }
        assert!(all_are(0) || all_are(3), "the modes are {modes:?}");
        assert!(versions(rig).iter().all(|it| !old_versions.contains(it)));
        assert_eq!(nodes[1].call("ROLE").items()[0], "master");
        let grace_ms = nodes[1].call("CONFIG GET lock.grace-ms").items()[1].text();
        match all_are(3) {
            true => 0,
            false => MS * grace_ms.parse::<i64>().expect("it is a number"),
        }
    });
}

fn module_version(mut node: Connection) -> i64 {
    let modules = node.call("MODULE LIST");
    let ours = (modules.items().iter()).find(|it| *it.field("name") == "lock");
    ours.expect("the module is loaded").field("ver").int()
}

/// The one path from which every node loads the module.
struct Package(TempDir);

impl Package {
    fn with(release: &Path) -> Self {
        let package = Self(TempDir::with_prefix("holdfast-").expect("a temporary directory"));
        package.install(release);
        package
    }

    fn module(&self) -> PathBuf {
        self.0.path().join("libholdfast.so")
    }

    /// Replaces the file, as a package manager does.
    fn install(&self, release: &Path) {
        let new = self.0.path().join("new");
        let installed = fs::copy(release, &new).and_then(|_| fs::rename(new, self.module()));
        installed.expect("the directory is writable");
    }
}
