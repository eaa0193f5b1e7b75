//! Three pods that start and stop as those of Bitnami's chart do. Each has a node and a Sentinel.

use std::thread;

use holdfast_testkit::{Builder, Server, wait_for, wait_until};
use rand::seq::IteratorRandom;

use super::pod::{Known, PACE, Pod};

const CHART_CONFIG: &str = r#"appendonly yes
rename-command FLUSHDB ""
rename-command FLUSHALL """#;

const SENTINEL_CONFIG: &str = "sentinel down-after-milliseconds locks 1250
sentinel failover-timeout locks 3000
sentinel parallel-syncs locks 2
sentinel announce-ip 127.0.0.1";

/// Sentinel's own periods are seconds long.
const BRISK: &str = "SENTINEL DEBUG info-period 300 publish-period 400 tilt-period 1000";

/// What a primary's pod does before it gets SIGTERM.
#[derive(Clone, Copy, PartialEq)]
pub enum Hook {
    None,
    /// SENTINEL FAILOVER alone. The node takes writes until the failover is over.
    BareFailover,
    /// The chart's own: the node pauses writes, asks for a failover, and stops while its Sentinel completes that.
    PauseAndFailover,
}

pub struct SentinelChart {
    pub pods: Vec<Pod>,
    sentinels: Vec<Server>,
    config: String,
}

impl SentinelChart {
    pub fn install(known: Known, settings: &str) -> Self {
        let config = format!("{CHART_CONFIG}\n{settings}");
        let mut chart = Self {
            pods: Pod::start_group(known, &config),
            sentinels: Vec::new(),
            config,
        };
        for index in 0..3 {
            let sentinel = chart
                .sentinel(index, Some(chart.pods[0].endpoint()))
                .start();
            sentinel.connect().ok(BRISK);
            chart.sentinels.push(sentinel);
        }
        chart.wait_until_whole();
        chart
    }

    /// It is a primary if the Sentinels name it, or if none answers. Its own Sentinel remembers nothing.
    pub fn start_unpublished(&mut self, index: usize) {
        let primary = self.ask_service();
        self.pods[index].restart(&self.config, primary.as_deref());
        let sentinel = self.sentinel(index, primary);
        self.sentinels[index].restart_with(|_| sentinel);
        self.sentinels[index].connect().ok(BRISK);
    }

    pub fn start(&mut self, index: usize) {
        self.start_unpublished(index);
        self.pods[index].publish_name();
    }

    pub fn stop(&mut self, index: usize, hook: Hook) {
        let (pod, sentinel) = (&mut self.pods[index], &mut self.sentinels[index]);
        let own = pod.endpoint();
        if hook != Hook::None && primary_of(sentinel) == own && pod.shows("role", "master") {
            if hook == Hook::PauseAndFailover {
                // Sentinel closes a node's connections when it changes the node's role.
                _ = pod.server.connect().try_call("CLIENT PAUSE 22000 WRITE");
            }
            // A Sentinel that has just started may know no good replica. The pod stops all the same.
            let mut c = sentinel.connect();
            c.call("SENTINEL FAILOVER locks");
            if hook == Hook::PauseAndFailover {
                pod.terminate();
            }
            wait_until("the failover has a primary, or has failed", || {
                thread::sleep(PACE);
                let flags = c.call("SENTINEL MASTER locks").field("flags").text();
                primary_of(sentinel) != own || !flags.contains("failover_in_progress")
            });
        }
        if pod.server.is_running() {
            pod.terminate();
        }
        sentinel.shut_down();
    }

    /// Waits until the Sentinels agree, all three pods are in the group, and a failover could begin.
    /// Returns the primary.
    pub fn wait_until_whole(&self) -> usize {
        wait_for("the group is whole", || {
            thread::sleep(PACE);
            let primary = self.pods.iter().position(Pod::leads_all_three)?;
            let endpoint = self.pods[primary].endpoint();
            let agrees = |sentinel| primary_of(sentinel) == endpoint && is_ready(sentinel);
            self.sentinels.iter().all(agrees).then_some(primary)
        })
    }

    /// The Service leads to any Sentinel that runs.
    fn ask_service(&mut self) -> Option<String> {
        let sentinels = self.sentinels.iter_mut();
        let running = sentinels.filter_map(|it| it.is_running().then_some(it));
        running.choose(&mut rand::rng()).map(|it| primary_of(it))
    }

    fn sentinel(&self, index: usize, primary: Option<String>) -> Builder {
        let primary = primary.unwrap_or_else(|| self.pods[index].endpoint());
        let id = |index: usize| format!("{index:040}");
        let mut lines = vec![
            format!("sentinel monitor locks {primary} 2\n{SENTINEL_CONFIG}"),
            format!("sentinel myid {}", id(index)),
        ];
        let replicas = (self.pods.iter().map(Pod::endpoint)).filter(|it| *it != primary);
        lines.extend(replicas.map(|it| format!("sentinel known-replica locks {it}")));
        for other in (0..self.sentinels.len()).filter(|&other| other != index) {
            let (port, id) = (self.sentinels[other].port(), id(other));
            lines.push(format!(
                "sentinel known-sentinel locks 127.0.0.1 {port} {id}"
            ));
        }
        let sentinel = Server::builder().without_module().arg("--sentinel");
        sentinel.config(lines.join("\n"))
    }
}

/// "HOST PORT"
fn primary_of(sentinel: &Server) -> String {
    let question = "SENTINEL GET-MASTER-ADDR-BY-NAME locks";
    sentinel.connect().call(question).texts().join(" ")
}

fn is_ready(sentinel: &Server) -> bool {
    let mut c = sentinel.connect();
    let (primary, replicas) = (
        c.call("SENTINEL MASTER locks"),
        c.call("SENTINEL REPLICAS locks"),
    );
    let sound = (replicas.items().iter())
        .filter(|it| *it.field("flags") == "slave" && *it.field("master-link-status") == "ok");
    *primary.field("flags") == "master"
        && *primary.field("num-other-sentinels") == "2"
        && sound.count() == 2
}
