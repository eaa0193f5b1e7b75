//! A Sentinel group as a [`Deployment`].

use std::time::Duration;

use holdfast_testkit::{Cluster, Proxy, SentinelGroup, Server, wait_for};
use rand::seq::IndexedRandom;

use super::interface::{DETECTION_MS, Deployment};

impl Deployment for SentinelGroup {
    fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    fn node_mut(&mut self, node: usize) -> &mut Server {
        &mut self.nodes[node]
    }

    fn sentinels(&self) -> &[Server] {
        &self.sentinels
    }

    fn as_cluster(&self) -> Option<&Cluster> {
        None
    }

    fn primary_for(&self, _key: &str) -> usize {
        self.primary()
    }

    fn replicas_of(&self, primary: usize) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&n| n != primary).collect()
    }

    fn link(&self, node: usize) -> &Proxy {
        &self.links[node]
    }

    fn proxies(&self, node: usize) -> Vec<&Proxy> {
        vec![&self.links[node]]
    }

    fn heal(&self) {
        self.links.iter().for_each(Proxy::heal);
    }

    fn allow_failover(&self, allowed: bool, _replicas: &[usize]) {
        self.set_down_after(Duration::from_millis(if allowed {
            DETECTION_MS
        } else {
            60_000
        }));
    }

    fn candidacy(&self, allowed: bool) -> String {
        format!(
            "CONFIG SET replica-priority {}",
            if allowed { 100 } else { 0 }
        )
    }

    fn wait_for_promotion_among(&self, replicas: &[usize]) -> usize {
        wait_for("a Sentinel has promoted a replica", || {
            self.opinions()
                .into_iter()
                .find(|node| replicas.contains(node))
        })
    }

    fn force_failover(&self, _replica: usize) -> bool {
        let sentinel = self
            .sentinels
            .choose(&mut rand::rng())
            .expect("there are three");
        sentinel
            .connect()
            .call(["SENTINEL", "FAILOVER", Self::SERVICE])
            == "OK"
    }

    fn hand_over(&self, _primary: usize) {
        self.fail_over();
        self.allow_failover(false, &[]);
    }

    /// Failovers in quick succession can leave a Sentinel with another primary for the same epoch.
    fn realign(&self, primary: usize, _replicas: &[usize]) -> bool {
        let split = self.opinions().iter().any(|&node| node != primary);
        if split {
            self.monitor_anew(primary);
            self.allow_failover(true, &[]);
        }
        split
    }

    fn is_settled(&self) -> bool {
        SentinelGroup::is_settled(self)
    }
}
