//! Waits until a deployment is whole, and repairs the few states that the servers reach without the
//! module's help and do not leave by themselves. Anything else that keeps it stuck fails the run.

use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::{Status, module_path, wait_until};
use serde::Serialize;

use super::servers::{DETECTION_MS, Deployment};

const REPAIR_AFTER: Duration = Duration::from_secs(15);
const MOST_REPAIRS: usize = 4;
/// Each look asks every node, so looks are rarer than the test kit's.
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// What had to be done as an operator would.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Repair {
    /// A node hung while it read a message of the cluster bus, as Redis 8.8 can, and was restarted.
    HungInClusterBus,
    /// The nodes or the Sentinels did not come to follow one primary, and were told to.
    Realigned,
    /// LOCK.RECOVER FORCE, in a pair whose replica had lost its disk.
    Forced,
}

/// One wait for the servers.
pub struct Waiting<'a> {
    pub deployment: &'a mut Deployment,
    pub repairs: &'a mut Vec<Repair>,
    /// Every other node should be running.
    pub gone: Option<usize>,
}

impl Deployment {
    /// Every node runs and follows, and every primary grants with just its own replicas as members.
    pub fn wait_until_whole(&mut self, repairs: &mut Vec<Repair>) {
        let waiting = Waiting {
            deployment: self,
            repairs,
            gone: None,
        };
        waiting.until("the deployment is whole", |deployment| {
            let mut groups = deployment.groups().into_iter();
            (groups.all(|group| is_whole(deployment, &group)) && is_settled(deployment))
                .then_some(())
        });
    }

    /// Waits until this running node answers. If it hangs in the cluster bus, it is restarted.
    pub fn revive(&mut self, node: usize, repairs: &mut Vec<Repair>) {
        wait_until("the node answers", || {
            let answers = self.status(node).is_some();
            if !answers && hung_in_cluster_bus(&self.nodes()[node].log()) {
                self.node_mut(node).restart();
                repairs.push(Repair::HungInClusterBus);
            }
            answers
        });
    }

    pub fn has_a_node_hung_in_cluster_bus(&self) -> bool {
        (self.nodes().iter()).any(|node| hung_in_cluster_bus(&node.log()))
    }
}

impl Waiting<'_> {
    pub fn until<T>(mut self, what: &str, mut probe: impl FnMut(&Deployment) -> Option<T>) -> T {
        // It counts repairs and not time, since a hung node can hold a look or a repair up for minutes.
        for attempt in 0..=MOST_REPAIRS {
            if attempt > 0 {
                self.repair();
            }
            let start = Instant::now();
            while start.elapsed() < REPAIR_AFTER {
                if let Some(found) = probe(self.deployment) {
                    return found;
                }
                sleep(LOOK_EVERY);
            }
        }
        let nodes = describe(self.deployment);
        panic!("gave up waiting until {what}\n{nodes}");
    }

    fn repair(&mut self) {
        let mut groups = self.deployment.groups();
        for group in &mut groups {
            group.retain(|&node| Some(node) != self.gone);
        }
        // Realigning one shard asks the nodes of the others too.
        for node in groups.concat() {
            self.deployment.revive(node, self.repairs);
        }
        for group in groups {
            if realign(self.deployment, &group) {
                self.repairs.push(Repair::Realigned);
            }
        }
    }
}

fn is_whole(deployment: &Deployment, group: &[usize]) -> bool {
    let size = group.len().to_string();
    let is_sound = |status: Status| match status.is("role", "master") {
        true if status.is("lock_quorum_nodes", "1") => status.is("lock_can_grant", "1"),
        true => {
            status.is("lock_group_settled", "1")
                && status.is("lock_members", &size)
                && status.is("lock_members_present", &size)
        }
        false => status.is("master_link_status", "up"),
    };
    (group.iter()).all(|&node| deployment.status(node).is_some_and(is_sound))
}

fn is_settled(deployment: &Deployment) -> bool {
    match deployment {
        Deployment::Lone(..) => true,
        Deployment::Sentinel(group) => group.is_settled(),
        Deployment::Cluster(cluster) => {
            let members = |primary| 1 + cluster.replicas_of(primary).len();
            cluster.is_settled()
                && cluster.primaries().into_iter().map(members).sum::<usize>()
                    == cluster.nodes.len()
        }
    }
}

/// Gives these nodes one primary, which the Sentinels name too. Tells whether they lacked that.
fn realign(deployment: &Deployment, group: &[usize]) -> bool {
    let claimant = deployment.primary_among(group);
    let primary = claimant.unwrap_or(group[0]);
    let port = deployment.link(primary).port().to_string();
    let (promote, follow) = match deployment {
        Deployment::Lone(..) => return false,
        Deployment::Sentinel(_) => ("REPLICAOF NO ONE", format!("REPLICAOF 127.0.0.1 {port}")),
        Deployment::Cluster(cluster) => (
            "CLUSTER FAILOVER TAKEOVER",
            format!("CLUSTER REPLICATE {}", cluster.id(primary)),
        ),
    };
    let mut lacked = claimant.is_none();
    if lacked {
        deployment.ask(primary, promote);
    }
    for &node in group.iter().filter(|&&node| node != primary) {
        if !(deployment.status(node)).is_some_and(|it| it.is("master_port", &port)) {
            deployment.ask(node, &follow);
            lacked = true;
        }
    }
    if let Deployment::Cluster(cluster) = deployment {
        // Redis 8.8 can set a primary's own epoch back, below the one that the others have heard.
        let epoch_seen_by = |node| cluster.epoch_seen_by(node, primary);
        let own = epoch_seen_by(primary);
        if own.is_some() && (0..cluster.nodes.len()).any(|node| epoch_seen_by(node) > own) {
            deployment.ask(primary, "CLUSTER BUMPEPOCH");
            lacked = true;
        }
    }
    if let Deployment::Sentinel(sentinels) = deployment
        && (lacked || sentinels.agreed_primary() != Some(primary))
    {
        for &node in group {
            deployment.ask(node, "CONFIG REWRITE");
        }
        sentinels.monitor_anew(primary);
        sentinels.set_down_after(Duration::from_millis(DETECTION_MS));
        lacked = true;
    }
    lacked
}

/// Goes by the last stack traces that the server's watchdog logged, one paragraph for each thread.
/// Those from before its last start do not count.
fn hung_in_cluster_bus(log: &str) -> bool {
    let module = module_path().to_string_lossy();
    let log = log.rsplit(" is starting ").next().unwrap_or(log);
    let is_it = |trace: &str| trace.contains("clusterProcessPacket") && !trace.contains(&*module);
    log.rsplit_once("WATCHDOG TIMER EXPIRED")
        .is_some_and(|(_, traces)| traces.split("\n\n").any(is_it))
}

fn describe(deployment: &Deployment) -> String {
    let fields = "role master_port master_link_status lock_cannot_grant_reason lock_cannot_grant_text \
        lock_group_id lock_epoch lock_following lock_group_settled lock_witness lock_member0 \
        lock_member1 lock_member2 lock_member3";
    let line = |node| {
        let status = deployment.status(node);
        let field = |name| Some(format!(" {name}:{}", status.as_ref()?.field(name)?));
        let fields = String::from_iter(fields.split(' ').filter_map(field));
        // The nodes may follow the right primaries, and yet describe each other differently.
        let view = match deployment {
            Deployment::Cluster(_) => format!("{:?}\n", deployment.ask(node, "CLUSTER NODES")),
            _ => String::new(),
        };
        format!(
            "node{node}, at {}:{fields}\n{view}",
            deployment.link(node).port()
        )
    };
    (0..deployment.nodes().len()).map(line).collect()
}
