//! Takes a set-up from the newest release to this build and back, by the manual.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use holdfast_testkit::{
    Connection, NEWEST_RELEASE, SentinelGroup, Server, Setup, module_path, released_module,
    wait_until,
};
use tempfile::TempDir;

use super::manual;
use super::rig::{Drilled, Rig};
use crate::client::{LONGEST_LEASE_MS, TAGS};
use crate::programs::Programs;

const UPGRADE: &str = "Upgrade from 0.2.0";
const REMOVE_SETTINGS: &str = "Remove the old settings";
const ROLL_BACK: &str = "Roll back to 0.2.0";

pub struct Drill<'a> {
    pub programs: &'a Programs,
    pub setup: Setup,
    /// Whether the release starts in it.
    pub majority_mode: bool,
}

impl fmt::Display for Drill<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.majority_mode { "on" } else { "off" };
        write!(
            f,
            "{}, {:?}, majority mode {mode}",
            self.programs.server_name, self.setup
        )
    }
}

pub fn run(drill: &Drill) -> Drilled {
    let release = released_module(NEWEST_RELEASE);
    let package = Package::with(&release);
    let mut node = drill.programs.server().module(package.module());
    // As in that release's set-ups, but with a shorter lease.
    node = node.config("appendonly yes\nrepl-diskless-sync-delay 0\nlock.quorum-nodes 0");
    if drill.majority_mode {
        let grace_ms = LONGEST_LEASE_MS + 1000;
        node = node.config(format!(
            "lock.quorum-nodes 3\nlock.max-lease-ms {LONGEST_LEASE_MS}\nlock.grace-ms {grace_ms}"
        ));
    }
    let deploy = || {
        let deployed = drill.setup.start(&node);
        // That release's set-up waits longer, since a needless failover can cost it locks.
        let wait = format!(
            "SENTINEL SET {} down-after-milliseconds 2000",
            SentinelGroup::SERVICE
        );
        for sentinel in &deployed.sentinels {
            sentinel.connect().ok(&wait);
        }
        for group in deployed.groups() {
            let mut primary = deployed.nodes[group[0]].connect();
            wait_until("the release counts its replicas", || {
                !drill.majority_mode || primary.info_int("lock_quorum_links_counted") == 2
            });
        }
        deployed
    };
    // In a Cluster, each tag is in a shard of its own.
    let groups = if drill.setup == Setup::Cluster {
        TAGS.len()
    } else {
        1
    };
    Rig::run(drill.programs, deploy, |rig| {
        let take_on_each =
            |rig: &mut Rig, step| TAGS[..groups].iter().for_each(|tag| take(rig, step, tag));
        package.install(module_path());
        take_on_each(rig, UPGRADE);
        if drill.majority_mode {
            take_on_each(rig, REMOVE_SETTINGS);
        }
        package.install(&release);
        take_on_each(rig, ROLL_BACK);
    })
}

fn take(rig: &mut Rig, step: &'static str, tag: &'static str) {
    rig.step(step, tag, |rig, group| {
        let versions = |rig: &Rig| {
            let nodes = group.iter().map(|&it| rig.deployed.nodes[it].connect());
            Vec::from_iter(nodes.map(module_version))
        };
        let old_versions = versions(rig);
        let quorum_nodes = |node: &Server| node.connect().info_int("lock_quorum_nodes");
        let old_quorum_nodes = quorum_nodes(&rig.deployed.nodes[group[0]]);
        manual::follow(step, &mut rig.deployed, &group, &mut rig.transcript);
        let is_new = |it| !old_versions.contains(it);
        assert_eq!(versions(rig).iter().all(is_new), step != REMOVE_SETTINGS);
        for node in group.iter().map(|&it| &rig.deployed.nodes[it]) {
            let expected = if step == ROLL_BACK {
                0
            } else {
                old_quorum_nodes
            };
            assert_eq!(quorum_nodes(node), expected);
            assert!(step != REMOVE_SETTINGS || node.connect().info_int("lock_grace_ms") == 0);
            assert_eq!(node.journal_files().is_empty(), step == ROLL_BACK);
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
