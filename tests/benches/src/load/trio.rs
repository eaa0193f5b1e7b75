//! Three nodes of one system, of which one leads.

use std::time::Duration;

use holdfast_testkit::{Server, wait_until};

use super::{Deployment, Protocol};
use crate::product::Product;

/// How long a leader may be silent, in every system.
pub const DETECTION: Duration = Duration::from_secs(1);
/// Holdfast's longest lease. A new group grants nothing for a little longer than this.
pub const LEASE: Duration = Duration::from_secs(2);

pub struct Trio {
    pub leader: Deployment,
    pub followers: Vec<Deployment>,
}

impl Trio {
    /// A primary and two replicas, which grant in majority mode by the time this returns.
    pub fn holdfast(product: &Product) -> Self {
        let lease_ms = LEASE.as_millis();
        let settings = format!("max-lease-ms {lease_ms} grace-ms {}", lease_ms + 600);
        let node = product.builder().module_args(settings + " quorum-nodes 3");
        let primary = node.clone().start();
        let replicas = [(); 2].map(|()| node.clone().replica_of(&primary).start());
        wait_for_links(&primary);
        let deploy = |server| Deployment::of("Holdfast", product, Protocol::HoldfastBare, server);
        Self {
            leader: deploy(primary),
            followers: replicas.map(deploy).into(),
        }
    }

    fn primary(&self) -> &Server {
        self.leader.redis().expect("this trio is Holdfast's")
    }

    pub fn set_majority_mode(&self, on: bool) {
        let nodes = self.followers.iter().filter_map(Deployment::redis);
        let command = format!("CONFIG SET lock.quorum-nodes {}", if on { 3 } else { 0 });
        for node in nodes.chain([self.primary()]) {
            node.connect().ok(&command);
        }
        if on {
            wait_for_links(self.primary());
        }
    }

    /// Three Sentinels that know the group and each other. Only their detection time is changed.
    pub fn start_sentinels(&self, product: &Product) -> [Server; 3] {
        let config = format!(
            "sentinel monitor locks 127.0.0.1 {} 2\nsentinel down-after-milliseconds locks {}",
            self.primary().port(),
            DETECTION.as_millis()
        );
        let sentinel = product.sentinel().config(config);
        let sentinels = [(); 3].map(|()| sentinel.clone().start());
        for sentinel in &sentinels {
            let mut c = sentinel.connect();
            wait_until("the Sentinel knows the others and the replicas", || {
                let group = c.call("SENTINEL MASTER locks");
                *group.field("num-slaves") == "2" && *group.field("num-other-sentinels") == "2"
            });
        }
        sentinels
    }
}

fn wait_for_links(primary: &Server) {
    let mut c = primary.connect();
    wait_until("both links count", || {
        c.info_int("lock_quorum_links_counted") == 2
    });
}
