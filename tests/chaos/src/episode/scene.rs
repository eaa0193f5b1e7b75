//! A deployment in which an episode is played again and again, with its holders and its probe.

use holdfast_testkit::{Builder, FakeClock, Reply, Server, wait_for};
use uuid::Uuid;

use crate::client::TAGS;
use crate::deployment::{Deployment, Repair, Topology, Waiting};
use crate::history::{MS, Micros, now};
use crate::probe::{Ports, Probe, Reading};

const LEASES_MS: [i64; 2] = [60_000, 3_600_000];
const TAG: &str = TAGS[0];

pub struct Scene {
    pub deployment: Deployment,
    /// As it was at the start of this run.
    pub primary: usize,
    pub replicas: Vec<usize>,
    pub repairs: Vec<Repair>,
    /// A further node. It keeps its port between runs, because the Sentinels remember it.
    pub spare: Option<Server>,
    /// One for each node, if the episode steps clocks.
    clocks: Vec<FakeClock>,
    node: Builder,
    probe: Option<Probe>,
}

pub struct Outcome {
    pub kept: bool,
    pub reading: Reading,
}

/// Takes a lock, and relies on its first lease.
struct Holder {
    key: String,
    token: i64,
    until: Micros,
}

impl Scene {
    pub fn new(topology: Topology, node: Builder, steps_clocks: bool) -> Self {
        let mut clocks = Vec::new();
        let deployment = topology.start(|| match steps_clocks {
            true => {
                clocks.push(FakeClock::new(0));
                clocks[clocks.len() - 1].drive(node.clone())
            }
            false => node.clone(),
        });
        Self {
            deployment,
            primary: 0,
            replicas: Vec::new(),
            repairs: Vec::new(),
            spare: None,
            clocks,
            node,
            probe: None,
        }
    }

    pub fn run(&mut self, round: usize, play: fn(&mut Self)) -> Outcome {
        self.await_whole();
        self.deployment.set_sync_delay_for(round);
        self.replicas = self.deployment.group_for(TAG);
        self.primary = self.replicas.remove(0);
        let holders = LEASES_MS.map(|lease_ms| self.hold(lease_ms));
        let guarded = holders.iter().map(|it| it.key.clone()).collect();
        self.probe = Some(Probe::start(self.ports(), TAG, guarded));
        play(self);
        self.await_whole();
        let reading = self.probe.take().expect("it was started").finish();
        let kept = holders.map(|it| self.still_holds(&it)) == [true; 2];
        Outcome {
            kept: kept && reading.stolen == 0,
            reading,
        }
    }

    pub fn node(&mut self, node: usize) -> &mut Server {
        self.deployment.node_mut(node)
    }

    /// The primary as it is now, and then its replicas. The deployment must be whole.
    pub fn group(&self) -> Vec<usize> {
        self.deployment.group_for(TAG)
    }

    /// Waits for about `ms` of undisturbed granting.
    pub fn await_grants(&self, ms: usize) {
        self.probe
            .as_ref()
            .expect("a run is on")
            .await_grants(ms / 40);
    }

    pub fn await_whole(&mut self) {
        self.deployment.wait_until_whole(&mut self.repairs);
    }

    /// Waits until a node other than `old` is the primary and grants, and returns it.
    pub fn await_successor(&mut self, old: usize) -> usize {
        let group = [&[self.primary][..], &self.replicas].concat();
        let others = Vec::from_iter(group.into_iter().filter(|&node| node != old));
        let waiting = Waiting {
            deployment: &mut self.deployment,
            repairs: &mut self.repairs,
            gone: Some(old),
        };
        let primary = waiting.until("a replica is promoted", |it| it.primary_among(&others));
        self.await_grants(100);
        primary
    }

    /// Waits until the primary's group has settled with this many members, all of them present.
    pub fn await_members(&self, members: usize) {
        let count = members.to_string();
        wait_for(&format!("{members} members are present"), || {
            self.deployment.status(self.primary).filter(|it| {
                it.is("lock_group_settled", "1")
                    && it.is("lock_members", &count)
                    && it.is("lock_members_present", &count)
            })
        });
    }

    /// Puts the node's clock this far from the true time.
    pub fn set_clock(&self, node: usize, offset_seconds: i64) {
        self.clocks[node].set(&self.deployment.nodes()[node], offset_seconds);
    }

    /// Starts the spare node with an empty disk, as a replica.
    pub fn start_spare(&mut self) {
        let port = self.deployment.link(self.primary).port();
        let follow = format!("replicaof 127.0.0.1 {port}");
        match &mut self.spare {
            Some(spare) => {
                spare.lose_disk();
                spare.append_config(&follow);
                spare.restart();
            }
            None => self.spare = Some(self.node.clone().config(follow).start()),
        }
    }

    pub fn stop_spare(&mut self) {
        self.spare.as_mut().expect("it was started").shut_down();
    }

    fn ports(&self) -> Ports {
        let nodes = self.deployment.nodes();
        let link = |node| self.deployment.link(node).port();
        Ports {
            sentinel: self.deployment.sentinels().first().map(Server::port),
            nodes: nodes.iter().map(Server::port).collect(),
            behind: (nodes.iter().enumerate().map(|(n, it)| (link(n), it.port()))).collect(),
        }
    }

    fn hold(&self, lease_ms: i64) -> Holder {
        let (key, sent) = (format!("{TAG}held-{}", Uuid::new_v4()), now());
        let grant = self.call(&format!("LOCK.ACQUIRE {key} holder {lease_ms} HOLDS 1"));
        Holder {
            key,
            token: grant.grant().token,
            until: sent + (lease_ms - 1) * MS,
        }
    }

    /// Whether it has all that is left of its lease, and can renew. It then releases.
    fn still_holds(&self, Holder { key, token, until }: &Holder) -> bool {
        let left_ms = self.call(&format!("LOCK.CHECK {key} {token}")).int();
        let is_whole = left_ms > 0 && now() + (left_ms + 1) * MS >= *until;
        let renewed = self.call(&format!("LOCK.RENEW {key} holder 1000 TOKEN {token}"));
        self.call(&format!("LOCK.RELEASE {key} holder HOLDS 0 TOKEN {token}"));
        is_whole && matches!(renewed, Reply::Int(_))
    }

    /// Resends, as a client does, until the primary gives a firm answer.
    fn call(&self, command: &str) -> Reply {
        wait_for(&format!("{command} is answered"), || {
            let reply = self.deployment.ask(self.group()[0], command);
            reply.filter(|it| matches!(it.error_code(), None | Some("NOTHELD")))
        })
    }
}
