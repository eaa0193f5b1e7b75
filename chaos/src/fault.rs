//! The faults, and how each is injected and undone.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

use holdfast_testkit::{FakeClock, Proxy, wait_until};
use rand::seq::IndexedRandom;
use serde::Serialize;

use crate::client::{Fleet, LEASE_MS, TAGS};
use crate::deployment::Deployment;
use crate::history::{Injection, Span, now};

/// The longest lease, and a little for the clocks.
pub const GRACE_MS: u64 = LEASE_MS as u64 + 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Fault {
    /// kill -9 of a primary, which returns once it has been replaced.
    Crash,
    /// The same, after its replicas have heard nothing for a while.
    CrashWithReplicationCut,
    /// kill -9 of a primary, which returns at once from its AOF.
    Restart,
    RestartEmpty,
    /// FAILOVER or CLUSTER FAILOVER.
    HandOver,
    /// A primary keeps its clients but loses the other servers, until its successor is granting.
    Partition,
    /// SIGSTOP of a primary, until it has been replaced.
    PausePrimary,
    /// SIGSTOP of a client, for longer than a lease.
    PauseClient,
    LoseReplies,
    RewriteAof,
    MoveSlot,
    MoveSlotAtomically,
    /// An empty restart, with the clock an hour slow.
    SetClockBack,
    /// The same, and LOCK.TOKENFLOOR from a correct clock during the grace period.
    SetClockBackAndRaiseFloor,
}

impl Fault {
    /// Whether a primary dies or is replaced.
    pub fn is_failover_or_crash(self) -> bool {
        !self.is_slot_move()
            && !matches!(
                self,
                Self::PauseClient | Self::LoseReplies | Self::RewriteAof
            )
    }

    pub fn is_slot_move(self) -> bool {
        matches!(self, Self::MoveSlot | Self::MoveSlotAtomically)
    }
}

/// Everything that a fault can strike.
pub struct Stage {
    pub clients: Fleet,
    /// The proxies between the clients and each node.
    pub doors: Vec<Proxy>,
    pub deployment: Box<dyn Deployment>,
    pub slow_clock: FakeClock,
}

impl Stage {
    /// Strikes the primary of a busy key, and returns when the deployment can grant again.
    pub fn inject(&mut self, fault: Fault) -> Injection {
        let tag = TAGS[rand::random_range(0..TAGS.len())];
        let primary = self.deployment.primary_for(tag);
        let start = now();
        let mut lost_writes = false;
        match fault {
            Fault::Crash => lost_writes = self.crash(primary),
            Fault::CrashWithReplicationCut => {
                self.deployment.link(primary).stall();
                let replicated = self.info(primary, "lock_token_floor");
                sleep(Duration::from_millis(400));
                wait_until("there is a grant to lose", || {
                    self.info(primary, "lock_token_floor") > replicated
                });
                lost_writes = self.crash(primary);
            }
            Fault::Restart => self.deployment.node_mut(primary).restart(),
            Fault::RestartEmpty => {
                self.kill_and_wipe(primary);
                self.deployment.node_mut(primary).restart();
            }
            Fault::HandOver => self.deployment.hand_over(primary),
            Fault::Partition => {
                self.replace(primary, |deployment| deployment.isolate(primary));
                sleep(Duration::from_millis(GRACE_MS + 500));
                self.deployment.heal();
            }
            Fault::PausePrimary => {
                self.replace(primary, |deployment| deployment.nodes()[primary].pause());
                self.deployment.nodes()[primary].resume();
            }
            Fault::PauseClient => {
                let outlast_leases = || sleep(Duration::from_millis(GRACE_MS + 200));
                self.clients.with_one_stopped(outlast_leases);
            }
            Fault::LoseReplies => self.lose_replies(primary),
            Fault::RewriteAof => self.rewrite_aof(primary),
            Fault::MoveSlot | Fault::MoveSlotAtomically => self.move_slot(tag, primary, fault),
            Fault::SetClockBack => self.restart_with_slow_clock(primary),
            Fault::SetClockBackAndRaiseFloor => {
                self.restart_with_slow_clock(primary);
                let micros = UNIX_EPOCH.elapsed().expect("it is past 1970").as_micros();
                let mut c = self.deployment.nodes()[primary].connect();
                c.call(format!("LOCK.TOKENFLOOR {micros}")).int();
            }
        }
        self.wait_until_whole();
        Injection {
            fault,
            span: Span::new(start, now()),
            lost_writes,
        }
    }

    pub fn wait_until_whole(&self) {
        self.deployment.settle();
        for tag in TAGS {
            let primary = self.deployment.primary_for(tag);
            let left = || self.info(primary, "lock_grace_left_ms");
            sleep(Duration::from_millis(left().unsigned_abs()));
            wait_until("the grace period is over", || left() == 0);
        }
    }

    fn info(&self, node: usize, field: &str) -> i64 {
        self.deployment.nodes()[node].connect().info_int(field)
    }

    /// Does something to a primary, and waits until a replica has taken its place.
    fn replace(&mut self, primary: usize, strike: impl FnOnce(&mut dyn Deployment)) {
        let replicas = self.deployment.replicas_of(primary);
        strike(self.deployment.as_mut());
        self.deployment.allow_failover(true, &replicas);
        self.deployment.wait_for_promotion_among(primary, &replicas);
        self.deployment.allow_failover(false, &replicas);
    }

    /// Tells whether the primary had issued a token that no replica received.
    fn crash(&mut self, primary: usize) -> bool {
        let replicas = self.deployment.replicas_of(primary);
        let issued = self.info(primary, "lock_token_floor");
        let mut lost_writes = false;
        self.replace(primary, |deployment| {
            deployment.node_mut(primary).kill();
            deployment.link(primary).cut();
            lost_writes = replicas.iter().all(|&replica| {
                let mut c = deployment.nodes()[replica].connect();
                wait_until("the replica has read all that it was sent", || {
                    c.info_field("master_link_status").as_deref() == Some("down")
                });
                c.info_int("lock_token_floor") < issued
            });
        });
        self.deployment.heal();
        self.deployment.node_mut(primary).restart();
        lost_writes
    }

    fn kill_and_wipe(&mut self, node: usize) {
        let server = self.deployment.node_mut(node);
        server.kill();
        fs::remove_dir_all(server.dir().join("appendonlydir")).expect("the server had an AOF");
    }

    fn restart_with_slow_clock(&mut self, node: usize) {
        self.kill_and_wipe(node);
        let server = self.deployment.node_mut(node);
        server.restart_with(|builder| self.slow_clock.drive(builder));
    }

    fn lose_replies(&self, node: usize) {
        let door = &self.doors[node];
        let enough = door.replies_dropped() + 50;
        door.drop_replies(0.1);
        wait_until("replies have been lost", || {
            door.replies_dropped() >= enough
        });
        door.heal();
    }

    fn rewrite_aof(&self, node: usize) {
        let mut c = self.deployment.nodes()[node].connect();
        let earlier = c.info_int("aof_rewrites");
        c.call("BGREWRITEAOF");
        wait_until("the AOF is rewritten", || {
            c.info_int("aof_rewrites") > earlier && c.info_int("aof_rewrite_in_progress") == 0
        });
        let status = c.info_field("aof_last_bgrewrite_status");
        assert_eq!(status.as_deref(), Some("ok"));
    }

    fn move_slot(&self, tag: &str, source: usize, how: Fault) {
        let cluster = self
            .deployment
            .as_cluster()
            .expect("only a Cluster has slots");
        let slot = cluster.slot_of(tag);
        let mut others = cluster.primaries();
        others.retain(|&node| node != source);
        let target = *others.choose(&mut rand::rng()).expect("there are three");
        if how == Fault::MoveSlotAtomically {
            return cluster.move_slot_atomically(slot, target);
        }
        let half_done = cluster.begin_move(slot, target);
        // Clients get time to meet the slot with its keys on both nodes.
        sleep(Duration::from_millis(rand::random_range(0..100)));
        half_done.finish();
    }
}
