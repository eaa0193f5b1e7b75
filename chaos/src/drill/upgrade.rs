//! Takes a set-up between the last release and this one, by the manual.

use std::fs;
use std::path::{Path, PathBuf};

use holdfast_testkit::{Server, Setup, last_release, module_path};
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
    /// From the last release, with a grace period, into majority mode.
    IntoMajorityMode,
    /// From the last release with no grace period, which could hide a slow handover, into majority
    /// mode and back.
    ForwardAndBack,
    /// An upgrade of a group that is in majority mode, as the next release will need.
    InMajorityMode,
}

/// Each tag is in a group of its own in a Cluster. Only the first `most_groups` are taken along the route.
pub fn run(programs: &Programs, setup: Setup, route: Route, most_groups: usize) -> Drilled {
    let times = format!(
        "lock.max-lease-ms {LONGEST_LEASE_MS}\nlock.grace-ms {}",
        LONGEST_LEASE_MS + 1000
    );
    let (release, settings, steps): (_, _, &[_]) = match route {
        Route::IntoMajorityMode => (last_release(), times, &[UPGRADE, TURN_ON]),
        Route::ForwardAndBack => (
            last_release(),
            String::new(),
            &[UPGRADE, TURN_ON, TURN_OFF, ROLL_BACK],
        ),
        Route::InMajorityMode => (module_path(), times + "\nlock.quorum-nodes 3", &[UPGRADE]),
    };
    let package = Package::with(release);
    let node = Server::builder().binary(&programs.server);
    let node = node.module(package.module()).without_lock_settings();
    let groups = TAGS.chunks(if setup == Setup::Cluster {
        1
    } else {
        TAGS.len()
    });
    let deploy = || setup.start(&node.config(settings));
    Rig::run(programs, Workload::Compatible, deploy, |rig| {
        for &step in steps {
            match step {
                UPGRADE => package.install(module_path()),
                ROLL_BACK => package.install(last_release()),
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
        let pids = |rig: &Rig| Vec::from_iter(group.iter().map(|&it| rig.deployed.nodes[it].pid()));
        let before = pids(rig);
        manual::follow(step, &mut rig.deployed, &group, &mut rig.transcript);
        let mut nodes = Vec::from_iter(group.iter().map(|&it| rig.deployed.nodes[it].connect()));
        // Only this release has the field.
        let modes = nodes
            .iter_mut()
            .map(|it| it.info_field("lock_quorum_nodes"));
        let modes = Vec::from_iter(modes);
        let all_are = |mode: Option<&str>| modes.iter().all(|it| it.as_deref() == mode);
        let has_worked = match step {
            UPGRADE => all_are(Some("0")) || all_are(Some("3")),
            TURN_ON => all_are(Some("3")),
            TURN_OFF => all_are(Some("0")),
            _ => all_are(None),
        };
        assert!(has_worked, "after {step:?}, lock_quorum_nodes is {modes:?}");
        if matches!(step, TURN_ON | TURN_OFF) {
            return 0;
        }
        assert!(pids(rig).iter().all(|pid| !before.contains(pid)));
        assert_eq!(nodes[1].call("ROLE").items()[0], "master");
        let grace_ms = nodes[1].call("CONFIG GET lock.grace-ms").items()[1].text();
        match all_are(Some("3")) {
            true => 0,
            false => MS * grace_ms.parse::<i64>().expect("it is a number"),
        }
    });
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
