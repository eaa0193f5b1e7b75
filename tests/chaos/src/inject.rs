//! How each fault that comes alone is injected and undone.

use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

use holdfast_testkit::{Direction, FakeClock, SentinelGroup, source_address, wait_until};
use rand::seq::IndexedRandom;

use crate::client::TAGS;
use crate::deployment::Deployment;
use crate::deployment::network;
use crate::fault::Fault;
use crate::history::{Injection, Span, now};
use crate::stage::Stage;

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
                let replicas = self.deployment.replicas_of(primary).into_iter();
                let ways = replicas.map(|node| (source_address(node), Direction::Reply));
                self.deployment.link(primary).stall_only(ways.collect());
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
                self.replace(primary, |deployment| {
                    network::stall_only(deployment, &network::around(deployment, primary));
                });
                sleep(Duration::from_millis(self.grace_ms + 500));
                self.deployment.heal();
            }
            Fault::PausePrimary => {
                self.replace(primary, |deployment| deployment.nodes()[primary].pause());
                self.deployment.nodes()[primary].resume();
            }
            Fault::CrashAndDelaySentinels => self.crash_and_delay_sentinels(primary),
            Fault::PauseClient => {
                let outlast_leases = || sleep(Duration::from_millis(self.grace_ms + 200));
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

    /// Waits until every key's primary has its replicas, and is past its grace period.
    pub fn wait_until_whole(&self) {
        wait_until("the deployment has settled", || {
            self.deployment.is_settled()
        });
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
        self.deployment.wait_for_promotion_among(&replicas);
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

    /// No server but the first is at fault, and the link between the other two stays sound.
    fn crash_and_delay_sentinels(&mut self, first: usize) {
        let mut replicas = self.deployment.replicas_of(first);
        self.deployment.node_mut(first).kill();
        self.deployment.allow_failover(true, &replicas);
        let second = self.deployment.wait_for_promotion_among(&replicas);
        wait_until("the second primary grants", || {
            self.info(second, "lock_grace_left_ms") == 0
        });
        self.deployment
            .link(second)
            .stall_from(SentinelGroup::SOURCE_ADDRESS);
        replicas.retain(|&node| node != second);
        self.deployment.wait_for_promotion_among(&replicas);
        self.deployment.allow_failover(false, &replicas);
        sleep(Duration::from_millis(self.grace_ms + 500));
        self.deployment.heal();
        self.deployment.node_mut(first).restart();
    }

    fn restart_with_slow_clock(&mut self, node: usize) {
        self.kill_and_wipe(node);
        self.clocks[node] = FakeClock::new(-3600);
        let server = self.deployment.node_mut(node);
        server.restart_with(|builder| self.clocks[node].drive(builder));
    }

    fn lose_replies(&self, node: usize) {
        let link = self.deployment.link(node);
        let enough = link.replies_dropped() + 50;
        link.drop_replies(0.1);
        wait_until("replies have been lost", || {
            link.replies_dropped() >= enough
        });
        link.heal();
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
