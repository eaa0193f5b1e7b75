//! The set-ups in deploy/, started from their files and by the steps of docs/install.md.

use std::process::Command;

use crate::{Builder, Reply, SentinelGroup, Server, is_formed, password_of, wait_for, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setup {
    Single,
    Sentinel,
    Cluster,
}

/// A running set-up, with no proxy and none of its periods shortened.
pub struct Deployed {
    pub setup: Setup,
    pub nodes: Vec<Server>,
    pub sentinels: Vec<Server>,
}

impl Setup {
    pub const ALL: [Self; 3] = [Self::Single, Self::Sentinel, Self::Cluster];

    /// Starts it, and waits until it is [whole](Deployed::is_whole). It is open, unless `node` has
    /// [passwords](Builder::passwords).
    #[track_caller]
    pub fn start(self, node: &Builder) -> Deployed {
        let start = |file, primary| node.clone().deploy_file(file, primary).start();
        let (mut nodes, mut sentinels) = (Vec::new(), Vec::new());
        match self {
            Self::Single => nodes.push(start("single/redis.conf", None)),
            Self::Sentinel => {
                nodes.push(start("sentinel/redis.conf", None));
                let primary = Some(nodes[0].port());
                nodes.extend([(); 2].map(|()| start("sentinel/redis.conf", primary)));
                // A Sentinel that starts sooner finds the replicas only after ten seconds.
                for replica in &nodes[1..] {
                    replica.wait_for_sync_with(&nodes[0]);
                }
                let sentinel = node.sentinel();
                let sentinel = sentinel.deploy_file("sentinel/sentinel.conf", primary);
                sentinels.extend([(); 3].map(|()| sentinel.clone().start()));
            }
            Self::Cluster => {
                nodes.extend([(); 9].map(|()| start("cluster/redis.conf", None)));
                create_cluster(&nodes, node.has_passwords);
            }
        }
        let deployed = Deployed {
            setup: self,
            nodes,
            sentinels,
        };
        deployed.wait_until_whole();
        deployed
    }
}

#[track_caller]
fn create_cluster(nodes: &[Server], has_passwords: bool) {
    let mut command = Command::new("redis-cli");
    if has_passwords {
        command.args(["--user", "admin"]);
        command.env("REDISCLI_AUTH", password_of("admin"));
    }
    let output = command
        .args(["--cluster", "create"])
        .args(nodes.iter().map(Server::address))
        .args(["--cluster-replicas", "2", "--cluster-yes"])
        .output()
        .expect("redis-cli runs");
    assert!(output.status.success(), "{output:?}");
}

impl Deployed {
    /// What a client is given: the Sentinels if there are any, and otherwise the nodes.
    pub fn seeds(&self) -> &[Server] {
        match self.setup {
            Setup::Sentinel => &self.sentinels,
            Setup::Single | Setup::Cluster => &self.nodes,
        }
    }

    /// The primary that serves `key`, and then its replicas, as indexes into `nodes`.
    #[track_caller]
    pub fn group_of(&self, key: &str) -> Vec<usize> {
        let serves = |group: &Vec<usize>| {
            let reply = ask(&self.nodes[group[0]], &format!("EXISTS {key}"));
            matches!(reply, Some(Reply::Int(_)))
        };
        wait_for("a primary serves the key", || {
            self.groups().into_iter().find(serves)
        })
    }

    /// Each primary that runs, with the replicas that are attached to it.
    pub fn groups(&self) -> Vec<Vec<usize>> {
        let node_of = |replica: &Reply| {
            let port = replica.items()[1].text();
            (self.nodes.iter()).position(|node| node.port().to_string() == port)
        };
        let group = |(index, node)| match ask(node, "ROLE")? {
            Reply::Array(role) if role[0] == "master" => {
                let replicas = role[2].items().iter().filter_map(node_of);
                Some([index].into_iter().chain(replicas).collect())
            }
            _ => None,
        };
        self.nodes.iter().enumerate().filter_map(group).collect()
    }

    #[track_caller]
    pub fn wait_until_whole(&self) {
        wait_until("the set-up is whole", || self.is_whole());
    }

    /// Whether every primary grants, every replica has joined, and every Sentinel knows them all.
    pub fn is_whole(&self) -> bool {
        let groups = self.groups();
        let size = self.nodes.len().min(3);
        let grants = |group: &Vec<usize>| {
            let shows = |node: usize, line| shows(&self.nodes[node], "INFO replication lock", line);
            group.len() == size
                && shows(group[0], "lock_grace_left_ms:0")
                // A replica joins the group before it has loaded its first copy of the keys.
                && (group[1..].iter()).all(|&it| shows(it, "master_link_status:up"))
                && is_formed(
                    &self.nodes[group[0]],
                    group[1..].iter().map(|&it| &self.nodes[it]),
                )
        };
        let watches = |sentinel| {
            let (name, primary) = (SentinelGroup::SERVICE, self.nodes[groups[0][0]].address());
            let line = format!("name={name},status=ok,address={primary},slaves=2,sentinels=3");
            shows(sentinel, "INFO sentinel", &line)
        };
        let serves = |node| shows(node, "CLUSTER INFO", "cluster_state:ok");
        groups.len() * size == self.nodes.len()
            && groups.iter().all(grants)
            && self.sentinels.iter().all(watches)
            && (self.setup != Setup::Cluster || self.nodes.iter().all(serves))
    }
}

/// Nothing from a server that is down, or that closes its connections as it changes its role.
fn ask(server: &Server, command: &str) -> Option<Reply> {
    server.try_connect().ok()?.try_call(command).ok()
}

fn shows(server: &Server, command: &str, words: &str) -> bool {
    matches!(ask(server, command), Some(text @ Reply::Bulk(_)) if text.text().contains(words))
}
